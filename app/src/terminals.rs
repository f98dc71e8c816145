//! A terminal on the user's login shell. The worker keeps the shell, so the page comes back to it.

use std::{cell::RefCell, rc::Rc, time::Duration};

use futures_util::StreamExt;
use js_sys::Uint8Array;
use leptos::{html, prelude::*};
use portico_api::{
    Code, Endpoint, Problem,
    terminals::{FromTerminal, ListTerminals, OpenTerminal, StreamTerminal, TerminalId, ToTerminal},
};
use wasm_bindgen::prelude::*;

use crate::{
    data::{Received, Socket, call, pause, while_shown},
    ui::{self, Heading, Tone},
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[wasm_bindgen(raw_module = "./widgets.js")]
extern "C" {
    type Screen;

    #[wasm_bindgen(js_name = openScreen, catch)]
    async fn open_screen(parent: &web_sys::HtmlElement) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    fn listen(this: &Screen, on_input: JsValue, on_resize: JsValue);
    #[wasm_bindgen(method)]
    fn replay(this: &Screen);
    #[wasm_bindgen(method)]
    fn write(this: &Screen, bytes: &Uint8Array);
    #[wasm_bindgen(method, js_name = goLive)]
    async fn go_live(this: &Screen);
    #[wasm_bindgen(method)]
    fn dispose(this: &Screen);
}

#[derive(Clone, PartialEq)]
enum State {
    Opening,
    Live,
    Reconnecting,
    /// A sentence, and the label of the button that starts again.
    Over(String, &'static str),
}

/// xterm.js, and the socket that it types into.
struct Console {
    screen: Screen,
    socket: Rc<RefCell<Option<Socket>>>,
    state: RwSignal<State>,
}

#[component]
pub fn TerminalPage() -> impl IntoView {
    let (parent, state, again) = (NodeRef::<html::Div>::new(), RwSignal::new(State::Opening), Trigger::new());
    while_shown(move || {
        again.track();
        let parent = parent.get();
        async move {
            let Some(parent) = parent else { return };
            state.set(State::Opening);
            let Ok(screen) = open_screen(&parent).await else {
                return state
                    .set(State::Over("The terminal could not be loaded. Reload the page.".into(), "Try again"));
            };
            let console = Console::new(screen.unchecked_into(), state);
            state.set(console.run().await.unwrap_or_else(|problem| State::Over(problem.detail, "Try again")));
            // The last screen stays readable.
            std::future::pending().await
        }
    });
    let status = move || match state.get() {
        State::Opening => ui::badge(Tone::Plain, "Connecting"),
        State::Live => ui::badge(Tone::Good, "Connected"),
        State::Reconnecting => ui::badge(Tone::Wait, "Reconnecting"),
        State::Over(..) => ui::badge(Tone::Plain, "Closed"),
    };
    let ending = move || {
        let State::Over(sentence, action) = state.get() else { return None };
        Some(ui::notice(Tone::Plain, sentence, Some(ui::button("button", action, "", move || again.notify()))))
    };
    view! {
        <Heading title="Terminal">
            <span class="detail wide-only">"Shift-F6 moves the focus out"</span>
            <span role="status">{status}</span>
        </Heading>
        {ending}
        <section class="card terminal" aria-label="Terminal"><div node_ref=parent></div></section>
    }
    .into_any()
}

impl Console {
    fn new(screen: Screen, state: RwSignal<State>) -> Self {
        let socket = Rc::new(RefCell::new(None::<Socket>));
        let (for_input, for_size) = (socket.clone(), socket.clone());
        let on_input = move |bytes: Vec<u8>| for_input.borrow().iter().for_each(|socket| socket.send_bytes(&bytes));
        let on_resize = move |cols, rows| {
            let message = serde_json::to_string(&ToTerminal::Resize { cols, rows }).unwrap_or_default();
            for_size.borrow().iter().for_each(|socket| socket.send_text(&message));
        };
        screen.listen(
            Closure::<dyn Fn(Vec<u8>)>::new(on_input).into_js_value(),
            Closure::<dyn Fn(u16, u16)>::new(on_resize).into_js_value(),
        );
        Self { screen, socket, state }
    }

    async fn run(&self) -> Result<State, Problem> {
        let id = match call(ListTerminals {}).await?.terminals.pop() {
            Some(terminal) => terminal.id,
            None => call(OpenTerminal {}).await?.id,
        };
        loop {
            match self.attach(&id).await {
                Some(FromTerminal::Replaced) => {
                    return Ok(State::Over("This shell is now open in another tab.".into(), "Use it here"));
                }
                Some(_) => return Ok(State::Over("The shell has ended.".into(), "Start a new one")),
                None => self.state.set(State::Reconnecting),
            }
            if !still_exists(&id).await? {
                return Ok(State::Over("The shell was lost while the connection was down.".into(), "Start a new one"));
            }
        }
    }

    /// Gives the worker's last word, or nothing if the connection dropped.
    async fn attach(&self, id: &TerminalId) -> Option<FromTerminal> {
        let (socket, mut stream) = Socket::open(&StreamTerminal { id: id.clone() }.url())?;
        self.socket.replace(Some(socket));
        loop {
            match stream.next().await? {
                Received::Opened => self.screen.replay(),
                Received::Bytes(bytes) => self.screen.write(&bytes),
                Received::Text(text) => match serde_json::from_str(&text) {
                    Ok(FromTerminal::Live) => {
                        self.screen.go_live().await;
                        self.state.set(State::Live);
                    }
                    Ok(last_word) => return Some(last_word),
                    Err(_) => {}
                },
            }
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.socket.take();
        self.screen.dispose();
    }
}

async fn still_exists(id: &TerminalId) -> Result<bool, Problem> {
    loop {
        pause(RETRY_AFTER).await;
        match call(ListTerminals {}).await {
            Err(problem) if problem.code == Code::Unreachable => {}
            list => return Ok(list?.terminals.iter().any(|terminal| terminal.id == *id)),
        }
    }
}
