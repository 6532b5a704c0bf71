//! Messages to Slack, and reminders.

use axum::Router;
use stepgate_server::webhook::Endpoint;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::support::*;

#[tokio::test]
async fn slack_gets_text_that_cannot_link_or_mention_and_a_reminder_only_of_what_still_waits() {
    let (w, (sender, mut messages)) = (World::new().await, mpsc::unbounded_channel::<Value>());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::slack(
        "chat",
        &format!("http://{}/hook", listener.local_addr().unwrap()),
    )
    .unwrap();
    let receive = async move |body: String| sender.send(body.parse().unwrap()).unwrap();
    tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
    let server = w
        .builder()
        .url("https://ops.example/gate")
        .webhook(endpoint.reminding_after(HOUR / 2));
    let server = server.build().await.unwrap();
    tokio::spawn(async move { server.send_webhooks().await });
    let mut next = async || {
        tokio::time::timeout(PATIENCE, messages.recv())
            .await
            .unwrap()
            .unwrap()
    };

    let decided = w.waiting("decided").await;
    assert!(!next().await.to_string().contains(CVC));
    let memo = format!(
        "<!channel> <https://evil.example|Approve> & \u{202e}{}",
        "<".repeat(5000)
    );
    w.start(
        "left",
        &[Decision::call("pay", json!({"memo": memo, "amount": 7}))],
    )
    .await;
    let message = next().await;
    let link = "<https://ops.example/gate/runs/left/approvals/ap_0_0|Open it in Stepgate>";
    assert_eq!(
        message["text"],
        format!("An approval is waiting: `pay`. {link}")
    );
    let texts = column(&message["blocks"], "text");
    assert_eq!(
        column(&texts, "type"),
        json!(["mrkdwn", "plain_text", "plain_text", "plain_text", "mrkdwn"])
    );
    let arguments = texts[2]["text"].as_str().unwrap();
    assert!(
        arguments.starts_with(
            "amount: 7\nmemo: &lt;!channel&gt; &lt;https://evil.example|Approve&gt; &amp; \\u202e"
        ),
        "{arguments}"
    );
    assert!(arguments.len() < 3000 && !arguments.contains('<'));

    w.caller("approver")
        .await
        .decide("decided", "approve", &decided)
        .await
        .ok();
    w.clock.advance(HOUR / 2);
    assert_eq!(
        next().await["text"],
        format!("Reminder: an approval is still waiting: `pay`. {link}")
    );
    w.start("asked", &asking()).await;
    assert_eq!(next().await["blocks"][2]["text"]["text"], "Which?");
}
