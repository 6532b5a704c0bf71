//! What Approve approves, and forms that are sent twice.

use crate::support::*;

/// The arguments that are paid after `fields` are sent with Approve, or else the page's complaint.
async fn paid(args: Value, fields: &str) -> Result<Value, String> {
    let (w, script) = (
        World::new().await,
        [Decision::call("pay", args), Decision::complete("Paid.")],
    );
    let hash = answer_to(&w.start("r", &script).await)["hash"].take();
    let form = format!("action=approve&hash={}&{fields}", hash.as_str().unwrap());
    let approver = w.caller("approver").await.with("origin", ORIGIN);
    let answer = approver
        .send("POST", "/runs/r/approvals/ap_0_0", form)
        .await;
    if answer.status != 303 {
        return Err(answer.text);
    }
    w.resume("r", &script).await;
    Ok(w.paid.lock().unwrap().remove(0))
}

#[tokio::test]
async fn approve_takes_the_fields_only_while_they_are_shown_and_keeps_what_was_not_changed() {
    let secret = json!({"amount": 40, "cvc": CVC});
    let of = |other: Value| json!({"amount": 40, "other": other});
    for (args, fields, expected) in [
        (secret.clone(), "arg=10&arg=%5Bsecret%5D", secret.clone()),
        (
            secret.clone(),
            "editing=true&arg=40&arg=%5Bsecret%5D",
            secret.clone(),
        ),
        (
            secret.clone(),
            "editing=true&arg=10&arg=%5Bsecret%5D",
            with(&secret, "amount", 10),
        ),
        (
            of(json!("007")),
            "editing=true&arg=&arg=008",
            json!({"other": "008"}),
        ),
        (
            of(json!([{"cvc": "1111", "no": "A"}, {"cvc": "2222", "no": "B"}])),
            r#"editing=true&arg=40&arg=[{"cvc":"[secret]","no":"C"},{"cvc":"[secret]","no":"B"}]"#,
            of(json!([{"cvc": "1111", "no": "C"}, {"cvc": "2222", "no": "B"}])),
        ),
        (of(json!("x")), "editing=true&arg=40&arg=", of(json!(""))),
        (
            of(json!("\na\nb")),
            "editing=true&arg=40&arg=%0D%0Aa%0D%0Ac",
            of(json!("\na\nc")),
        ),
        (
            of(json!("a\r\nb")),
            "editing=true&arg=9&arg=%22a%5Cr%5Cnb%22",
            json!({"amount": 9, "other": "a\r\nb"}),
        ),
        (
            of(json!(["a", "b"])),
            "editing=true&arg=40&arg=a%0D%0A%0D%0Ac",
            of(json!(["a", "c"])),
        ),
        (
            of(json!(true)),
            "editing=true&arg=40&arg=false",
            of(json!(false)),
        ),
        (
            json!({"other": 1}),
            "editing=true&arg=2&arg=",
            json!({"other": 2}),
        ),
    ] {
        assert_eq!(paid(args, fields).await, Ok(expected), "{fields}");
    }
    let page = paid(secret, "editing=true&arg=1%2C000&arg=x&note=Too+much")
        .await
        .unwrap_err();
    for kept in [
        "`amount` must be a number",
        "value=\"1,000\"",
        "Too much</textarea>",
    ] {
        assert!(page.contains(kept), "{kept}");
    }
}

#[tokio::test]
async fn a_form_that_is_sent_twice_at_once_acts_once_and_shows_no_error() {
    let w = World::new().await;
    let hash = w.waiting("r").await["hash"].take();
    let admin = w.caller("admin").await.with("origin", ORIGIN);
    for (path, form) in [
        ("/runs", "goal=Count".to_owned()),
        ("/runs/r", "action=steer&step=0&text=Hurry".to_owned()),
        (
            "/runs/r/approvals/ap_0_0",
            format!("action=approve&hash={}", hash.as_str().unwrap()),
        ),
        ("/runs/r", "action=cancel&step=0".to_owned()),
    ] {
        let send = || admin.send("POST", path, form.clone());
        let (first, second) = tokio::join!(send(), send());
        assert_eq!((first.status, second.status), (303, 303), "{form}");
        assert_eq!(first.header("location"), second.header("location"));
    }
    assert_eq!(
        admin.get("runs").await.ok()["runs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        w.gate
            .reader()
            .run(&id("r"))
            .await
            .unwrap()
            .messages()
            .count(),
        1
    );
}

#[tokio::test]
async fn a_secret_does_not_stay_behind_when_its_item_moves() {
    let cards =
        json!({"amount": 40, "other": [{"cvc": "1111", "no": "A"}, {"cvc": "2222", "no": "B"}]});
    let swapped =
        r#"editing=true&arg=40&arg=[{"cvc":"[secret]","no":"B"},{"cvc":"[secret]","no":"A"}]"#;
    assert!(
        paid(cards, swapped)
            .await
            .unwrap_err()
            .contains("the edit moves a secret field")
    );
}
