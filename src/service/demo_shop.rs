//! A shop small enough to embed, which really does change when a write reaches it.

use std::{io, sync::Arc};

use axum::{
    Form, Json, Router,
    extract::{Path, Request, State},
    middleware::{self, Next},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use http::{StatusCode, header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{sys::random, ui::html};

const FIRST_ORDER: usize = 41;
/// Each button makes one write, with the id that the shop gave for the order.
const DESK: &str = "<h1>Orders</h1>
    <p><input id=customer> <button id=create>New order</button>
    <p><input id=item> <input id=quantity type=number> <button id=add>Add line</button>
    <p><button id=place>Confirm order</button><p id=said></p>
    <script>
    let order, count = 0;
    async function send(url, data) {
      const headers = {'content-type': 'application/json'};
      const answer = await fetch(url, {method: 'POST', headers, body: JSON.stringify(data)});
      if (!answer.ok) throw new Error(said.textContent = await answer.text());
      return answer.json().finally(() => said.textContent = `${++count} saved`);
    }
    create.onclick = async () => order = await send('/api/orders', {customer: customer.value});
    add.onclick = () => send(`/api/orders/${order.id}/lines`, {item: item.value, quantity: +quantity.value});
    place.onclick = () => send(`/api/orders/${order.id}/confirm`, {notify: true});
    </script>";

pub struct Shop {
    pub url: String,
    pub password: String,
    cookie: String,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    orders: Vec<Order>,
    writes: usize,
}

#[derive(Deserialize)]
struct Order {
    customer: String,
    #[serde(skip)]
    lines: Vec<Line>,
    #[serde(skip)]
    is_confirmed: bool,
}

#[derive(Deserialize)]
struct Line {
    item: String,
    quantity: u32,
}

#[derive(Deserialize)]
struct SignIn {
    password: String,
}

type Answer = Result<Json<Value>, StatusCode>;

impl Shop {
    pub async fn open() -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let shop = Arc::new(Self {
            url: format!("http://shop.localhost:{}/", listener.local_addr()?.port()),
            password: random::id("pw"),
            cookie: random::id("t"),
            books: Mutex::default(),
        });
        let router = Router::new()
            .route("/", get(async || Html(html::page("Sample shop", DESK))))
            .route("/api/orders", post(create))
            .route("/api/orders/{id}/lines", post(add_line))
            .route("/api/orders/{id}/confirm", post(confirm))
            .layer(middleware::from_fn_with_state(shop.clone(), signed_in))
            .route("/sign-in", post(sign_in))
            .with_state(shop.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(shop)
    }

    /// A line for each order.
    pub fn contents(&self) -> Vec<String> {
        let describe = |(order, id): (&Order, usize)| {
            let lines = order.lines.iter().map(|line| format!(", {} × {}", line.quantity, line.item));
            let state = if order.is_confirmed { "confirmed" } else { "a draft" };
            format!("Order {id} for {}{}: {state}", order.customer, lines.collect::<String>())
        };
        self.books.lock().orders.iter().zip(FIRST_ORDER..).map(describe).collect()
    }

    /// How many writes have reached it, sign-ins aside.
    pub fn writes(&self) -> usize {
        self.books.lock().writes
    }

    fn change(&self, id: usize, change: impl FnOnce(&mut Order) -> Value) -> Answer {
        let mut books = self.books.lock();
        let order = id.checked_sub(FIRST_ORDER).and_then(|at| books.orders.get_mut(at));
        order.map(change).map(Json).ok_or(StatusCode::NOT_FOUND)
    }
}

async fn signed_in(State(shop): State<Arc<Shop>>, request: Request, next: Next) -> Response {
    shop.books.lock().writes += usize::from(!request.method().is_safe());
    let cookies = request.headers().get(header::COOKIE).and_then(|value| value.to_str().ok());
    if cookies.is_some_and(|cookies| cookies.contains(&shop.cookie)) {
        return next.run(request).await;
    }
    let form = "<form method=post action=/sign-in><input id=user name=user> \
                <input id=password name=password type=password> <button id=enter>Sign in</button></form>";
    Html(html::page("Sample shop", form)).into_response()
}

async fn sign_in(State(shop): State<Arc<Shop>>, Form(form): Form<SignIn>) -> Response {
    if form.password != shop.password {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    ([(header::SET_COOKIE, format!("session={}; HttpOnly", shop.cookie))], Redirect::to("/")).into_response()
}

async fn create(State(shop): State<Arc<Shop>>, Json(order): Json<Order>) -> Json<Value> {
    let orders = &mut shop.books.lock().orders;
    orders.push(order);
    Json(json!({"id": FIRST_ORDER + orders.len() - 1}))
}

async fn add_line(State(shop): State<Arc<Shop>>, Path(id): Path<usize>, Json(line): Json<Line>) -> Answer {
    shop.change(id, |order| {
        order.lines.push(line);
        json!({"id": order.lines.len()})
    })
}

async fn confirm(State(shop): State<Arc<Shop>>, Path(id): Path<usize>) -> Answer {
    shop.change(id, |order| {
        order.is_confirmed = true;
        json!({"id": id})
    })
}
