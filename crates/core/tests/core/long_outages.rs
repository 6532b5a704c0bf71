//! A store that stays down for long.

use crate::support::*;

#[tokio::test]
async fn a_worker_keeps_a_tools_answer_however_long_the_store_is_down() {
    let (w, log) = (World::new().await, Log::default());
    let driver = w.driver([call("write", json!({}))]);
    driver.enqueue(goal()).await.unwrap();
    (0..12).for_each(|_| w.store.on("call_finished", Mishap::Fail));
    let worker = log.worker(driver).build().unwrap();
    let outage = async {
        log.comes_to_say("down").await;
        tokio::time::pause();
        tokio::time::advance(HOUR).await;
        tokio::time::resume();
        log.comes_to_say("l").await;
        worker.interrupt().finish();
    };
    tokio::join!(worker.run(), outage).0.unwrap();

    assert_eq!(log.lines("l"), ["left r1 completed"]);
    assert_eq!(
        (statuses(&w.load().await), w.ran().len()),
        ("succeeded".into(), 1)
    );
}
