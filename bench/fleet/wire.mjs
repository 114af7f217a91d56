// A site and a client on bare sockets, which leave the cores to the gates and the database.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** @import { AddressInfo, Socket } from 'node:net' */

const ANSWER = 'HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nsaved';
const FORM =
  'csrf_token=Zk3vQ8pLw1Xr7TnB5yHc9MdA2sGe6UjF&title=Refund+for+a+late+parcel&amount=12.50&currency=EUR' +
  '&note=The+parcel+came+nine+days+late%2C+and+the+box+was+torn.&notify=on';

/** Calls `begun` at each head, and `whole` at each message. @param {Socket} socket @param {(text: string) => void} whole */
function read(socket, whole, begun = (/** @type {string} */ _head) => {}) {
  let [text, length] = ['', 0];
  socket.setNoDelay().setEncoding('latin1');
  socket.on('error', () => {});
  socket.on('data', (more) => {
    text += more;
    if (!length && text.includes('\r\n\r\n')) {
      length = text.indexOf('\r\n\r\n') + 4 + Number(/content-length: (\d+)/i.exec(text)?.[1] ?? 0);
      begun(text);
    }
    if (!length || text.length < length) return;
    const message = text;
    [text, length] = ['', 0];
    whole(message);
  });
}

/** The number of the order that a URL names. @param {string} text */
export const orderIn = (text) => Number(/\/orders\/(\d+)\//.exec(text)?.[1]);

/** It counts each order as soon as it has the head. @param {number} pause how long it takes to answer, in ms */
export async function startSite(pause) {
  /** @type {Map<number, number>} */
  const arrived = new Map();
  const server = createServer((socket) => {
    const answer = () => socket.write(ANSWER);
    const note = (/** @type {string} */ head) =>
      arrived.set(orderIn(head), (arrived.get(orderIn(head)) ?? 0) + 1);
    read(socket, pause ? () => setTimeout(answer, pause) : answer, note);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { arrived, host: `127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}` };
}

/** One connection to a gate, with one write on it at a time. */
export class Client {
  #socket;
  /** @type {(answer: string) => void} */
  #take = () => {};

  /** @param {number} port */
  constructor(port) {
    this.port = port;
    this.#socket = connect(port, '127.0.0.1').on('close', () => this.#take(''));
    read(this.#socket, (answer) => this.#take(answer));
  }

  get isOpen() {
    return this.#socket.writable;
  }

  /** Gives the answer, which is empty if the connection broke. @param {string} host @param {number} order */
  post(host, order) {
    const body = `order=${order}&${FORM}`;
    this.#socket.write(
      `POST http://${host}/orders/${order}/refund HTTP/1.1\r\nHost: ${host}\r\n` +
        'Cookie: sessionid=8f14e45fceea167a5a36dedd4bea2543; theme=dark; locale=en-GB\r\n' +
        `Content-Type: application/x-www-form-urlencoded\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    return /** @type {Promise<string>} */ (
      new Promise((take) => {
        this.#take = take;
      })
    );
  }

  close() {
    this.#socket.destroy();
  }
}

/** @param {string} answer */
export const isSaved = (answer) => answer.startsWith('HTTP/1.1 200');
