//! What a person does in a real admin's pages. Where versions differ, every version's fields are sent.

use executor_runtime::net::{self, reqwest::Client};
use serde_json::{Value, json};

use super::browser::Browser;
use crate::support::{changed, eventually};

pub(super) struct Console {
    client: Client,
    url: String,
    cookie: String,
    group: u64,
    app: String,
}

impl Console {
    /// Signs in, and adds an executor group for `app`.
    pub(super) async fn open(
        url: &str,
        user: &str,
        password: &str,
        app: &str,
        token: &str,
    ) -> Self {
        // No connection is kept, as the admin is restarted.
        let client = net::client().no_proxy().pool_max_idle_per_host(0);
        let (client, mut cookie) = (client.build().unwrap(), None);
        for route in ["login", "auth/doLogin"] {
            let request = client.post(format!("{url}/{route}"));
            let request = request.query(&[("userName", user), ("password", password)]);
            let reply = request.send().await.unwrap();
            let given = reply
                .headers()
                .get("set-cookie")
                .filter(|_| reply.status() == 200);
            cookie = cookie.or(given.map(|given| given.to_str().unwrap().to_owned()));
        }
        let mut console = Self {
            client,
            url: url.to_owned(),
            cookie: cookie
                .expect("a login")
                .split(';')
                .next()
                .unwrap()
                .to_owned(),
            group: 0,
            app: app.to_owned(),
        };
        let group = json!({
            "appname": app, "title": "tests", "name": "tests", "accessToken": token,
            "addressType": 0, "addressList": "",
        });
        console
            .change(&["jobgroup/insert", "jobgroup/save"], group)
            .await;
        console.group = console.group().await["id"].as_u64().unwrap();
        console
    }

    /// Posts to the first of `routes` that this version has.
    async fn post(&self, routes: &[&str], fields: Value) -> Value {
        for route in routes {
            let request = self.client.post(format!("{}/{route}", self.url));
            let reply = request
                .query(&fields)
                .header("cookie", &self.cookie)
                .send()
                .await;
            if let Ok(reply) = reply.unwrap().error_for_status()
                && let Ok(reply) = reply.json::<Value>().await
            {
                return reply;
            }
        }
        panic!("the admin has none of {routes:?}");
    }

    /// Returns the reply's payload.
    async fn change(&self, routes: &[&str], fields: Value) -> Value {
        let mut reply = self.post(routes, fields).await;
        assert_eq!(reply["code"], 200, "{routes:?}: {reply}");
        let payload = if reply["data"].is_null() {
            "content"
        } else {
            "data"
        };
        reply[payload].take()
    }

    async fn rows(&self, route: &str, mut fields: Value) -> Vec<Value> {
        for (name, value) in [
            ("start", 0),
            ("offset", 0),
            ("length", 100),
            ("pagesize", 100),
        ] {
            fields[name] = value.into();
        }
        let reply = self.post(&[route], fields).await;
        let rows = reply["data"]
            .as_array()
            .or(reply["data"]["data"].as_array());
        rows.unwrap_or_else(|| panic!("{route}: {reply}")).clone()
    }

    async fn group(&self) -> Value {
        let filter = json!({ "appname": self.app, "title": "", "name": "" });
        self.rows("jobgroup/pageList", filter).await.remove(0)
    }

    /// The addresses to which the admin routes.
    pub(super) async fn addresses(&self) -> Vec<String> {
        serde_json::from_value(self.group().await["registryList"].take()).unwrap_or_default()
    }

    /// Adds a stopped job, with `changes` to the usual fields.
    pub(super) async fn add_job(&self, handler: &str, changes: Value) -> u64 {
        const EVERY_SECOND: &str = "* * * * * ?";
        let job = json!({
            "jobGroup": self.group, "jobDesc": handler, "name": handler, "author": "tests",
            "scheduleType": "CRON", "scheduleConf": EVERY_SECOND, "jobCron": EVERY_SECOND,
            "misfireStrategy": "DO_NOTHING", "executorRouteStrategy": "FIRST",
            "executorBlockStrategy": "SERIAL_EXECUTION", "glueType": "BEAN", "glueRemark": "first",
            "executorHandler": handler, "executorParam": "", "executorTimeout": 0,
            "executorFailRetryCount": 0,
        });
        let job = changed(job, &changes);
        let id = self.change(&["jobinfo/insert", "jobinfo/add"], job).await;
        id.as_str().unwrap().parse().unwrap()
    }

    /// `action` is `start` or `stop`.
    pub(super) async fn schedule(&self, action: &str, job: u64) {
        let fields = json!({ "id": job, "ids[]": job });
        self.change(&[&format!("jobinfo/{action}")], fields).await;
    }

    /// With no `address`, the admin routes.
    pub(super) async fn trigger(&self, job: u64, params: &str, address: &str) {
        let fields = json!({ "id": job, "executorParam": params, "addressList": address });
        self.change(&["jobinfo/trigger"], fields).await;
    }

    /// The runs for which the admin has stored the reply to the trigger, oldest first.
    pub(super) async fn runs(&self, job: u64) -> Vec<Value> {
        let filter =
            json!({ "jobGroup": self.group, "jobId": job, "logStatus": -1, "filterTime": "" });
        let mut runs = self.rows("joblog/pageList", filter).await;
        runs.retain(|run| run["triggerCode"] != 0);
        runs.sort_by_key(|run| run["id"].as_u64());
        runs
    }

    pub(super) async fn triggered(&self, job: u64, count: usize) -> Vec<Value> {
        let enough = async || Some(self.runs(job).await).filter(|runs| runs.len() >= count);
        eventually("the admin to trigger", enough).await
    }

    /// Waits until `count` runs have a result.
    pub(super) async fn results(&self, job: u64, count: usize) -> Vec<Value> {
        eventually("the admin to store results", async || {
            let mut runs = self.runs(job).await;
            runs.retain(|run| run["handleCode"] != 0);
            (runs.len() >= count).then_some(runs)
        })
        .await
    }

    /// Opens `page` in a browser that is signed in.
    pub(super) async fn show(&self, browser: &Browser, page: &str) {
        browser.visit(&format!("{}/", self.url)).await;
        browser.set_cookie(&self.cookie).await;
        browser.visit(&format!("{}/{page}", self.url)).await;
    }

    pub(super) async fn kill(&self, run: &Value) {
        self.change(&["joblog/logKill"], json!({ "id": run["id"] }))
            .await;
    }

    pub(super) async fn log(&self, run: &Value) -> String {
        let fields = json!({
            "logId": run["id"], "fromLineNum": 1,
            "executorAddress": run["executorAddress"], "triggerTime": crate::mock::now(),
        });
        let page = self.change(&["joblog/logDetailCat"], fields).await;
        page["logContent"].as_str().unwrap().to_owned()
    }
}
