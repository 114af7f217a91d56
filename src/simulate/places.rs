//! Where a made-up id stood in its answer, and the real id that stands there in the site's.

use std::collections::HashMap;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{RealId, names::text_of};
use crate::model::MadeUpId;

const ID: &str = "{id}";
const MAX_PLACES: usize = 4;
const MAX_ID_LENGTH: usize = 256;

/// Finds where each id stands in a made-up answer, and leaves out those that are not in it. A place that
/// holds only the id comes before one where it is part of a longer value.
pub(super) fn of(ids: &[Value], results: &Value, headers: &HeaderMap) -> Vec<MadeUpId> {
    if ids.is_empty() {
        return Vec::new();
    }
    let mut values = Vec::new();
    leaves(results, "", &mut values);
    values.extend(
        headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))),
    );
    let mut whole = HashMap::<_, Vec<_>>::new();
    values.iter().for_each(|(place, value)| whole.entry(value.as_str()).or_default().push(place.clone()));
    let places = |id: String| {
        let in_part = values.iter().filter(|(_, value)| *value != id).filter_map(|(place, value)| {
            let (before, after) = value.split_once(&id)?;
            // The segment before it is enough to know it by.
            let start = before.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1);
            Some(format!("{place} {}{ID}{after}", &before[start..]))
        });
        let whole = whole.get(id.as_str()).cloned().unwrap_or_default();
        // In a long list each id has its own place, and a search for parts would be slow.
        let at: Vec<_> =
            whole.into_iter().chain(in_part.take(if ids.len() > 100 { 0 } else { MAX_PLACES })).collect();
        (!at.is_empty()).then(|| MadeUpId { at: at.into_iter().take(MAX_PLACES).collect(), id })
    };
    ids.iter().map(text_of).filter_map(places).collect()
}

fn leaves(value: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    let step = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
    match value {
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, item)| leaves(item, &step(&at.to_string()), found))
        }
        Value::Object(keys) => keys.iter().for_each(|(key, item)| leaves(item, &step(key), found)),
        Value::Number(_) | Value::String(_) => found.push((pointer.into(), text_of(value))),
        _ => {}
    }
}

/// `None` if the answer has nothing in those places that could be an id.
pub fn real_id(made_up: &MadeUpId, results: &Value, headers: &HeaderMap) -> Option<RealId> {
    made_up.at.iter().find_map(|at| {
        let (place, around) = at.split_once(' ').filter(|_| at.contains(ID)).unwrap_or((at, ID));
        let value = match place.is_empty() || place.starts_with('/') {
            true => results.pointer(place).filter(|it| it.is_string() || it.is_u64() || it.is_i64())?.clone(),
            false => headers.get(place)?.to_str().ok()?.into(),
        };
        let (text, (before, after)) = (text_of(&value), around.split_once(ID)?);
        let id = match before {
            "" => text.strip_suffix(after)?.to_owned(),
            _ if before.ends_with('/') => {
                let path = text.split(['?', '#']).next()?.trim_end_matches('/');
                let id = path.strip_suffix(after.trim_end_matches('/'))?.rsplit_once(before)?.1;
                percent_decode_str(Some(id).filter(|id| !id.contains('/'))?).decode_utf8().ok()?.into()
            }
            _ => text.strip_suffix(after)?.split_once(before)?.1.to_owned(),
        };
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"'\\<>".contains(&byte);
        let is_number =
            value.is_number() || (around != ID && id.parse::<u64>().is_ok_and(|it| it.to_string() == id));
        (id.len() <= MAX_ID_LENGTH && id.bytes().all(is_plain) && !id.trim_matches('.').is_empty())
            .then_some(RealId { text: id, is_number })
    })
}

#[cfg(test)]
mod tests {
    use http::header::LOCATION;
    use serde_json::json;

    use super::*;

    fn found(results: Value, location: &str) -> Option<String> {
        let headers = |location: &str| HeaderMap::from_iter([(LOCATION, location.parse().unwrap())]);
        let made_up = of(&[json!(7)], &json!({"order": {"id": 7}}), &headers("/api/orders/7"));
        assert_eq!(made_up[0].at, ["/order/id", "location orders/{id}"]);
        real_id(&made_up[0], &results, &headers(location)).map(|real| real.text)
    }

    #[test]
    fn the_real_id_is_taken_from_the_same_place_and_no_other() {
        assert_eq!(found(json!({"order": {"id": 41}}), "/orders/slug").unwrap(), "41");
        assert_eq!(found(json!({}), "https://shop.test/v2/orders/a%2Cb/?new=1").unwrap(), "a,b");
        for location in ["/orders", "/orders/41/edit", "/customers/41", "/orders/.."] {
            assert_eq!(found(json!({"id": 3, "order": {"id": null}}), location), None, "{location}");
        }
    }

    #[test]
    fn a_value_that_could_break_out_of_its_place_is_no_id() {
        for id in [json!("a\",\"admin\":true"), json!("a\r\nb"), json!(""), json!({"a": 1}), json!(1.5)] {
            assert_eq!(found(json!({"order": {"id": id}}), "/"), None);
        }
    }
}
