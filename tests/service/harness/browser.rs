//! Headless Chromium, driven over WebDriver. It can reach nothing but 127.0.0.1.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Api, text, until, until_some};

const FLAGS: [&str; 11] = [
    "--headless",
    "--window-size=1280,900",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// Ends, with all its processes, when dropped.
pub struct Browser {
    webdriver: Api,
    process: Child,
    _folder: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("chromedriver.log");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", folder.path()).process_group(0).stdin(Stdio::null());
        let process = command.stdout(std::fs::File::create(&log).unwrap()).stderr(Stdio::null()).spawn();
        let process = process.expect("these tests need Chromium and `chromedriver` on PATH; `.ci/run` installs them");
        let mut browser = Self { webdriver: Api::new("", ""), process, _folder: folder };
        let port = until_some("chromedriver has a port", async || {
            let log = std::fs::read_to_string(&log).unwrap();
            Some(log.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        browser.webdriver.url = format!("http://127.0.0.1:{}/session", port.await);
        let args: Vec<_> = FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.webdriver.url += &format!("/{}", text(&session["sessionId"]));
        browser
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        self.webdriver.post(path, body).await.expect(200)["value"].take()
    }

    pub async fn open(&self, url: &str) {
        self.command("/url", json!({"url": url})).await;
    }

    /// The value of a JavaScript expression.
    pub async fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    pub async fn count(&self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector))).await.as_u64().unwrap()
    }

    /// What the page has logged as errors, such as breaches of its content security policy.
    pub async fn errors(&self) -> Value {
        self.command("/se/log", json!({"type": "browser"})).await
    }

    pub async fn click(&self, selector: &str) {
        let click = async || self.on(selector, Method::POST, "click", json!({})).await;
        until_some(&format!("{selector} can be clicked"), click).await;
    }

    /// Clicks where the element is, whatever lies over it. Several clicks are 60 ms apart, and wait for no page.
    pub async fn click_at(&self, selector: &str, clicks: u32) {
        let bounds = async || self.on(selector, Method::GET, "rect", Value::Null).await.filter(|it| it["width"] != 0);
        let bounds = until_some(&format!("{selector} is shown"), bounds).await;
        let middle =
            |start: &str, length: &str| bounds[start].as_f64().unwrap() + bounds[length].as_f64().unwrap() / 2.0;
        let (x, y) = (middle("x", "width") as i64, middle("y", "height") as i64);
        let mut actions = vec![json!({"type": "pointerMove", "x": x, "y": y, "duration": 0})];
        for _ in 0..clicks {
            actions.extend(["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0})));
            actions.push(json!({"type": "pause", "duration": 60}));
        }
        self.command("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]})).await;
    }

    /// Sends a form twice, the second time while the first is on its way, as a double click does.
    pub async fn submit_twice(&self, button: &str) {
        let click = format!(
            "(button => (button.click(), setTimeout(() => button.click(), 60)))(document.querySelector({}))",
            json!(button)
        );
        self.evaluate(&click).await;
    }

    pub async fn reload(&self) {
        self.command("/refresh", json!({})).await;
    }

    pub async fn go_back(&self) {
        self.command("/back", json!({})).await;
    }

    /// From now on every request takes 100 ms longer.
    pub async fn add_latency(&self) {
        let conditions = json!({"network_conditions": {"latency": 100, "throughput": 1 << 30}});
        self.command("/chromium/network_conditions", conditions).await;
    }

    /// From now on pages cannot load their scripts.
    pub async fn set_zone(&self, zone: &str) {
        let command = json!({"cmd": "Emulation.setTimezoneOverride", "params": {"timezoneId": zone}});
        self.command("/goog/cdp/execute", command).await;
    }

    pub async fn block_scripts(&self) {
        for (cmd, params) in [("Network.enable", json!({})), ("Network.setBlockedURLs", json!({"urls": ["*.js"]}))] {
            self.command("/goog/cdp/execute", json!({"cmd": cmd, "params": params})).await;
        }
    }

    /// Types at the end of a field. `\n` is the Enter key.
    pub async fn type_into(&self, selector: &str, keys: &str) {
        let press = async || self.on(selector, Method::POST, "value", json!({"text": keys})).await;
        until_some(&format!("{selector} takes keys"), press).await;
    }

    /// Presses keys, once the element has the focus. `\t` is the Tab key.
    pub async fn press(&self, focused: &str, keys: &str) {
        until(&format!("{focused} has the focus"), async || self.count(&format!("{focused}:focus")).await == 1).await;
        let keys = keys.replace('\n', "\u{e007}").replace('\t', "\u{e004}");
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Value>()});
        self.command("/actions", json!({"actions": [keyboard]})).await;
    }

    /// From now on the window is as narrow as a small phone's.
    pub async fn use_phone(&self) {
        let params = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        self.command("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params})).await;
    }

    /// Whether nothing has to be scrolled sideways, in the page or in a table.
    pub async fn fits_its_window(&self) -> bool {
        let fits =
            "[...document.querySelectorAll('html, .scroll, .card')].every(it => it.scrollWidth <= it.clientWidth)";
        self.evaluate(fits).await == true
    }

    /// Waits until the element's visible text holds this.
    pub async fn sees(&self, selector: &str, wanted: &str) {
        until(&format!("{selector} shows {wanted:?}"), async || {
            self.on(selector, Method::GET, "text", Value::Null).await.is_some_and(|shown| text(&shown).contains(wanted))
        })
        .await;
    }

    /// None while the element is missing, covered or being replaced.
    async fn on(&self, selector: &str, method: Method, command: &str, body: Value) -> Option<Value> {
        let found = self.webdriver.post("/element", json!({"using": "css selector", "value": selector})).await;
        let element = found.body["value"]["element-6066-11e4-a52e-4f735466cecf"].as_str()?;
        let mut done = self.webdriver.try_send(method, &format!("/element/{element}/{command}"), body).await.unwrap();
        (done.status == 200).then(|| done.body["value"].take())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}
