//! A script's use of a terminal, with a token and no browser.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{SinkExt, StreamExt};
use portico_api::{
    Endpoint,
    terminals::{StreamTerminal, Terminal},
};
use tokio_tungstenite::tungstenite::{Message, client::IntoClientRequest};

use crate::harness::TestPortal;

#[tokio::test]
async fn binary_frames_are_bytes_and_text_frames_are_control() -> Result<()> {
    let portal = TestPortal::start()?;
    let opened = portal.send("POST", "/api/v1/terminals", &[("authorization", &portal.bearer)]).await?;
    let Terminal { id } = serde_json::from_slice(&axum::body::to_bytes(opened.into_body(), 1 << 10).await?)?;
    let mut request = format!("ws://127.0.0.1:{}{}", portal.port, StreamTerminal { id }.url()).into_client_request()?;
    request.headers_mut().insert("authorization", portal.bearer.parse()?);
    let (mut socket, _) = tokio_tungstenite::connect_async(request).await?;

    socket.send(Message::text(r#"{"type": "resize", "cols": 111, "rows": 33}"#)).await?;
    socket.send(Message::binary("stty size; exit\n")).await?;
    let mut heard = String::new();
    while !heard.contains(r#"{"type":"exited"}"#) {
        let frame = tokio::time::timeout(Duration::from_secs(60), socket.next()).await?.context("closed")??;
        heard += &String::from_utf8_lossy(&frame.into_data());
    }
    assert!(heard.contains("33 111"), "{heard}");
    Ok(())
}
