//! `hooke simulate` on a million tasks.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::load::timed;
use crate::{report, service};

pub async fn simulate() -> Result<()> {
    let folder = service::folder()?;
    let file = folder.path().join("scenario.json");
    // Eight slots carry 200 tasks a second.
    for (tasks, load) in [(3, 0.9), (1, 0.9), (20, 0.9), (3, 1.5)] {
        let mut workflow = service::chain("chain", tasks, "default");
        (0..tasks).for_each(|task| workflow["tasks"][task]["duration"] = json!("40ms"));
        let deadline = json!({"min": format!("{}ms", 200 * tasks), "max": format!("{}ms", 667 * tasks)});
        let (count, lasting) = (1_000_000_usize.div_ceil(tasks), format!("{:.0}s", 5_000.0 / load));
        let arrivals = json!([{"workflow": "chain", "count": count, "for": lasting, "deadline": deadline}]);
        let scenario = json!({"workflows": [workflow], "engines": [{"name": "e", "slots": 8}], "arrivals": arrivals});
        std::fs::write(&file, scenario.to_string())?;
        let (output, took) = timed(async { Ok(service::hooke().arg("simulate").arg(&file).output()?) }).await?;
        ensure!(output.status.success(), "{output:?}");
        report(&format!("{tasks} to a ticket, at {:.0}% load", 100.0 * load), format!("{took:.1?}"));
    }
    Ok(())
}
