//! A WebSocket to the API, as a stream.

use futures_channel::mpsc;
use js_sys::Uint8Array;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{BinaryType, Event, MessageEvent, WebSocket};

pub enum Received {
    Opened,
    Text(String),
    Bytes(Uint8Array),
}

/// Dropping it closes it.
pub struct Socket {
    inner: WebSocket,
    _listener: Closure<dyn Fn(Event)>,
}

impl Socket {
    /// The stream ends when the socket closes.
    pub fn open(path: &str) -> Option<(Self, mpsc::UnboundedReceiver<Received>)> {
        let origin = leptos::prelude::location().origin().ok()?;
        let inner = WebSocket::new(&format!("{}{path}", origin.replacen("http", "ws", 1))).ok()?;
        inner.set_binary_type(BinaryType::Arraybuffer);
        let (sender, received) = mpsc::unbounded();
        let listener = Closure::<dyn Fn(Event)>::new(move |event: Event| {
            let next = match event.dyn_ref::<MessageEvent>().map(MessageEvent::data) {
                Some(data) => data.as_string().map_or_else(|| Received::Bytes(Uint8Array::new(&data)), Received::Text),
                None if event.type_() == "open" => Received::Opened,
                None => return sender.close_channel(),
            };
            sender.unbounded_send(next).ok();
        });
        listen(&inner, Some(listener.as_ref().unchecked_ref()));
        Some((Self { inner, _listener: listener }, received))
    }

    pub fn send_bytes(&self, bytes: &[u8]) {
        self.if_open().map(|socket| socket.send_with_u8_array(bytes));
    }

    pub fn send_text(&self, text: &str) {
        self.if_open().map(|socket| socket.send_with_str(text));
    }

    fn if_open(&self) -> Option<&WebSocket> {
        Some(&self.inner).filter(|socket| socket.ready_state() == WebSocket::OPEN)
    }
}

fn listen(socket: &WebSocket, listener: Option<&js_sys::Function>) {
    socket.set_onopen(listener);
    socket.set_onmessage(listener);
    socket.set_onclose(listener);
}

impl Drop for Socket {
    fn drop(&mut self) {
        listen(&self.inner, None);
        self.inner.close().ok();
    }
}
