//! The built-ins for dates and times. The interpreter's own would read the machine's clock.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regorus::{Engine, Value};
use serde_json::json;

pub(crate) const NAMES: [&str; 5] =
    ["time.now_ns", "time.parse_rfc3339_ns", "time.clock", "time.date", "time.weekday"];

/// `now` is the time of the event, in milliseconds.
pub(crate) fn register(engine: &mut Engine, now: u64) -> anyhow::Result<()> {
    let [now_ns, parse, clock, date, weekday] = NAMES.map(str::to_owned);
    engine.add_extension(
        now_ns,
        0,
        Box::new(move |_| Ok(Value::from(u128::from(now) * 1_000_000))),
    )?;
    engine.add_extension(
        parse,
        1,
        Box::new(|arguments: Vec<Value>| {
            let time =
                arguments.first().and_then(|text| text.as_string().ok()?.parse::<Timestamp>().ok());
            Ok(time.map_or(Value::Undefined, |time| Value::from(time.as_nanosecond())))
        }),
    )?;
    let mut add = |name, part: fn(&DateTime) -> serde_json::Value| {
        engine.add_extension(
            name,
            1,
            Box::new(move |arguments: Vec<Value>| match arguments.first().and_then(local_time) {
                Some(time) => Ok(serde_json::from_value(part(&time))?),
                None => Ok(Value::Undefined),
            }),
        )
    };
    add(clock, |time| json!([time.hour(), time.minute(), time.second()]))?;
    add(date, |time| json!([time.year(), time.month(), time.day()]))?;
    add(weekday, |time| json!(format!("{:?}", time.weekday())))
}

/// Reads nanoseconds since the Unix epoch, or a list of those and the name of a time zone.
fn local_time(value: &Value) -> Option<DateTime> {
    let (time, zone) = match value.as_array() {
        Ok(_) => (&value[0], value[1].as_string().ok()?.as_ref()),
        Err(_) => (value, ""),
    };
    let zone =
        if ["", "Local"].contains(&zone) { TimeZone::UTC } else { TimeZone::get(zone).ok()? };
    Some(zone.to_datetime(Timestamp::from_nanosecond(time.as_i128().ok()?).ok()?))
}
