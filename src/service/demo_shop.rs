//! A shop small enough to embed, which really does change when a write reaches it.

use std::{collections::BTreeMap, io, sync::Arc};

use axum::{
    Form, Router,
    extract::{Path, Request, State},
    middleware::{self, Next},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use http::{StatusCode, header};
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::{
    sys::random,
    ui::{html, html::Text},
};

type Fields = Form<BTreeMap<String, String>>;

pub struct Shop {
    pub url: String,
    pub password: String,
    /// Stands for both the session cookie and the anti-forgery token.
    token: String,
    books: Mutex<Books>,
}

struct Books {
    /// Name and price, by number.
    products: BTreeMap<u32, (String, String)>,
    is_refunded: bool,
    writes: usize,
}

impl Shop {
    pub async fn open() -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let products = [("Storm lantern", "24.00"), ("Copper kettle", "38.50"), ("Hemp rope", "12.00")];
        let products = (1..).zip(products.map(|(name, price)| (name.into(), price.into()))).collect();
        let shop = Arc::new(Self {
            url: format!("http://shop.localhost:{}/", listener.local_addr()?.port()),
            password: random::id("pw"),
            token: random::id("t"),
            books: Mutex::new(Books { products, is_refunded: false, writes: 0 }),
        });
        let router = Router::new()
            .route("/", get(list))
            .route("/products/{id}", get(product).post(save).delete(delete))
            .route("/orders/41", get(order))
            .route("/orders/41/refund", post(refund))
            .layer(middleware::from_fn_with_state(shop.clone(), signed_in))
            .route("/sign-in", post(sign_in))
            .with_state(shop.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(shop)
    }

    pub fn contents(&self) -> Vec<String> {
        let books = self.books.lock();
        let products = books.products.values().map(|(name, price)| format!("{name:<15}{price}"));
        products
            .chain([format!("{:<15}{}", "Order 41", if books.is_refunded { "refunded" } else { "paid" })])
            .collect()
    }

    /// How many writes have reached it, sign-ins aside.
    pub fn writes(&self) -> usize {
        self.books.lock().writes
    }

    /// A page whose `send` makes a JSON request and shows the answer.
    fn page(&self, title: &str, body: &str) -> Html<String> {
        let script = format!(
            "const send = async (method, url, data) => said.textContent = (await (await fetch(url, \
             {{method, headers: {{'content-type': 'application/json', 'x-csrf-token': '{}'}}, body: JSON.stringify(data)}})).json()).message",
            self.token
        );
        Html(html::page(
            title,
            &format!("<h1>{}</h1>{body}<p id=said></p><script>{script}</script>", Text(title)),
        ))
    }
}

async fn signed_in(State(shop): State<Arc<Shop>>, request: Request, next: Next) -> Response {
    shop.books.lock().writes += usize::from(!request.method().is_safe());
    let cookies = request.headers().get(header::COOKIE).and_then(|value| value.to_str().ok());
    if cookies.is_some_and(|cookies| cookies.contains(&shop.token)) {
        return next.run(request).await;
    }
    let form = "<form method=post action=/sign-in><input id=user name=user> \
                <input id=password name=password type=password> <button id=enter>Sign in</button></form>";
    Html(html::page("Sample shop", form)).into_response()
}

async fn sign_in(State(shop): State<Arc<Shop>>, Form(fields): Fields) -> Response {
    if fields.get("password") != Some(&shop.password) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    ([(header::SET_COOKIE, format!("session={}; HttpOnly", shop.token))], Redirect::to("/")).into_response()
}

async fn list(State(shop): State<Arc<Shop>>) -> Html<String> {
    shop.page("Products", &format!("<pre>{}</pre>", Text(&shop.contents().join("\n"))))
}

async fn product(State(shop): State<Arc<Shop>>, Path(id): Path<u32>) -> Result<Html<String>, StatusCode> {
    let (name, price) = shop.books.lock().products.get(&id).cloned().ok_or(StatusCode::NOT_FOUND)?;
    let form = format!(
        "<form method=post><input type=hidden name=csrf value={}><input name=name value='{}'> \
         <input id=price name=price value='{}'> <button id=save>Save</button></form>\
         <p><button id=discard onclick=\"send('DELETE', location)\">Delete</button>",
        shop.token,
        Text(&name),
        Text(&price)
    );
    Ok(shop.page(&name, &form))
}

async fn save(State(shop): State<Arc<Shop>>, Path(id): Path<u32>, Form(mut fields): Fields) -> Redirect {
    shop.books
        .lock()
        .products
        .extend(fields.remove("name").zip(fields.remove("price")).map(|product| (id, product)));
    Redirect::to("/")
}

async fn delete(State(shop): State<Arc<Shop>>, Path(id): Path<u32>) -> &'static str {
    shop.books.lock().products.remove(&id);
    r#"{"message": "Deleted"}"#
}

async fn order(State(shop): State<Arc<Shop>>) -> Html<String> {
    let refund = "send('POST', '/orders/41/refund', {amount: 62.5, reason: 'Arrived dented', notify: {customer: true}})";
    shop.page("Order 41", &format!("<button id=refund onclick=\"{refund}\">Refund</button>"))
}

async fn refund(State(shop): State<Arc<Shop>>) -> &'static str {
    shop.books.lock().is_refunded = true;
    r#"{"message": "Refunded"}"#
}
