// Odd TLS.
import { fine, head, issuerSite, ok, pki, rawSite, site, visit } from '../rig.mjs';
import { chunked, refused, secured, tls12 } from './kinds.mjs';

export const handshakes = [
  secured('TLS 1.2 with CBC only', 'obscura#769', 'rsa', tls12('ECDHE-RSA-AES128-SHA')),
  secured('P-384 key exchange only', null, 'usual', { ecdhCurve: 'P-384' }),
  secured('an optional client certificate', null, 'usual', { requestCert: true, rejectUnauthorized: false }),
  {
    name: 'the intermediate is only named, by AIA',
    report: 'cors-anywhere#99',
    async run(page) {
      await issuerSite();
      await visit(page, await site('https', undefined, { tls: pki().lonely }));
    },
  },
  secured('a chain out of order, with a stray', null, 'jumbled'),
  secured('a trusted self-signed CA:TRUE certificate', 'webpki#205', 'selfCa'),
  secured('a trusted self-signed CA:FALSE certificate', null, 'selfLeaf'),
  secured('a version 1 root', null, 'underOldRoot'),
  secured('a P-256 root that signs with SHA-512', 'rustls#2054', 'sha512'),
  secured('a P-521 root', 'rustls#2477', 'underBigRoot'),
  secured('an RSA key of 1024 bits', null, 'rsa1024', { ciphers: 'DEFAULT:@SECLEVEL=1' }),
  secured('a root with an RSA key of 1024 bits', null, 'underSmallRoot'),
  secured('a leaf that says CA:TRUE', null, 'leafCa'),
  secured('TLS 1.2 with RSA key exchange only', null, 'rsa', tls12('AES128-SHA')),
  {
    name: 'the intermediate is named by AIA, in PKCS#7',
    report: null,
    async run(page) {
      await issuerSite();
      await visit(page, await site('https', undefined, { tls: pki().lonelyToo }));
    },
  },
  refused('an expired certificate', 'expired'),
  refused('a version 1 leaf', 'localhost', {}, 'localhost'),
  refused('a P-521 leaf', 'p521'),
  refused('a signature by SHA-1', 'sha1', { ciphers: 'DEFAULT:@SECLEVEL=0' }),
  refused('a certificate for clients', 'forClients'),
  refused('a certificate that a trusted leaf has issued', 'underLeaf'),
  refused('a certificate that another leaf has issued', 'underNoCa'),
  refused('a self-signed certificate that nobody trusts', 'untrusted'),
  refused('a wildcard for part of a label, or for two', 'partial'),
  refused("a name outside its issuer's constraints", 'overTheFence'),
  refused('TLS 1.1', 'rsa', { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT:@SECLEVEL=0' }),
  refused('DHE only', 'rsa', { ...tls12('DHE-RSA-AES128-GCM-SHA256'), dhparam: 'auto' }),
  ...[
    ['a body ended by closing', 'almide#1626', `${head('HTTP/1.1 200 OK', 'Connection: close')}fine`],
    ['whole chunks', 'reqwest#2802', chunked('4\r\nfine\r\n0\r\n\r\n')],
  ].map(([what, report, bytes]) => ({
    name: `no close_notify after ${what}`,
    report,
    async run(page) {
      await visit(
        page,
        await rawSite('https', (socket) => socket.write(bytes, () => setTimeout(() => socket.destroy(), 50))),
      );
      await fine(page, '/x');
    },
  })),
  {
    name: 'renegotiation for an optional client certificate',
    report: 'rustls#1999',
    async run(page) {
      const again = (socket) =>
        socket.renegotiate(
          { requestCert: true, rejectUnauthorized: false },
          (error) => error || socket.write(ok()),
        );
      await visit(page, await rawSite('https', again, { maxVersion: 'TLSv1.2' }));
      await fine(page, '/x');
    },
  },
];
