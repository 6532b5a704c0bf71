//! Rows that no commit wrote. The tables leave out the constraints that would rule them out, since
//! each would cost every commit another page.

use rusqlite::{Connection, Result, params};

use super::int;
use crate::store::{MAX_PAGE, Stray};
use crate::{Reason, RunId, RunStatus};

const STRAYS: &str = "
    SELECT id, position, 'there is more than one event at this position' FROM events JOIN runs ON runs.number = run
        GROUP BY run, position HAVING count(*) > 1
    UNION ALL SELECT id, position, 'this event lies outside the journal' FROM events JOIN runs ON runs.number = run
        WHERE position NOT BETWEEN 1 AND revision
    UNION ALL SELECT id, 0, 'its index row has an unknown status or reason' FROM runs
        WHERE status NOT IN (SELECT value FROM json_each(?1)) OR reason NOT IN (SELECT value FROM json_each(?2))
    UNION ALL SELECT NULL, 0, 'there are events of a run that was removed' FROM events
        WHERE run NOT IN (SELECT number FROM runs) GROUP BY run
    UNION ALL SELECT NULL, 0, 'there is an open approval of no run' FROM open_approvals
        WHERE run NOT IN (SELECT number FROM runs)
    UNION ALL SELECT runs.id, 0, 'an open approval is filed under another id' FROM open_approvals
        JOIN runs ON runs.number = run
        WHERE CASE WHEN json_valid(CAST(body AS TEXT))
            THEN open_approvals.id IS NOT json_extract(CAST(body AS TEXT), '$.id') END
    LIMIT ?3";

pub(super) fn find(db: &Connection) -> Result<Vec<Stray>> {
    let (statuses, reasons) = (
        serde_json::json!(RunStatus::ALL),
        serde_json::json!(Reason::ALL),
    );
    let stray = |row: &rusqlite::Row<'_>| {
        let run = row
            .get::<_, String>(0)
            .ok()
            .and_then(|id| RunId::new(id).ok());
        let position = row
            .get::<_, i64>(1)
            .ok()
            .and_then(|position| position.try_into().ok());
        Ok(Stray::new(
            run,
            position.unwrap_or(0),
            row.get::<_, String>(2)?,
        ))
    };
    db.prepare(STRAYS)?
        .query_map(
            params![statuses.to_string(), reasons.to_string(), int(MAX_PAGE)],
            stray,
        )?
        .collect()
}
