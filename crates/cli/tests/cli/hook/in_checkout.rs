//! The guide to coding CLIs, as it is written.

use super::*;
use crate::in_checkout::Page;
use crate::support::Terminal;

#[test]
fn a_reset_waits_for_its_approval_and_a_false_done_is_sent_back() {
    let (mut page, home) = (Page::guide("coding-cli"), Home::new());
    let [[install], [watch]] = [(); 2].map(|()| page.commands("stepgate "));
    home.run(&install).exits(0).prints(&watch);
    let mut person = Terminal::open(&home.command(&watch));
    person.expect("Watching");

    let reset = home.ask("claude", "git reset --hard");
    let why = page.block("text");
    person.expect(why.trim()).answer("Approve shell?", "y");
    assert_eq!(answer(reset), Value::Null);
    person.expect("Approved. ");
    let removal = home.ask("claude", "rm notes.txt");
    person
        .answer("Approve shell?", "t")
        .answer("Why not?", "Keep it.");
    assert_has(&denial("claude", removal), "Keep it.");
    person.expect("Rejected, so the call will not run");
    let [status] = page.commands("stepgate ");
    home.run(&status).exits(0);

    home.0.write("project/stepgate.toml", page.block("toml"));
    home.0.write("project/test.sh", "echo STILL BROKEN; exit 1");
    let [trust] = page.commands("stepgate ");
    home.run(&trust).exits(0);
    home.work("echo tried >> app.txt");
    home.is_sent_back("STILL BROKEN");
    page.finish();
}
