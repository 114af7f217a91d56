//! Recovers a value that is too long for its field from the body's text, which shows more.

use http::{HeaderMap, header};

use super::Actual;
use crate::{
    body::{cutter::RawField, strict::SealedBody},
    model::{Description, Field},
};

/// The body's fields, with each long value made whole where the text has it. Nothing has checked that
/// such a value is the one that was sent.
pub(super) fn whole_fields(shown: &Description) -> Vec<Field> {
    let mut fields = shown.body.fields.clone();
    let Some(text) = shown.body.text.clone().filter(|_| !shown.body.cut && fields.iter().any(is_long)) else {
        return fields;
    };
    let content_type = shown.headers.get("content-type").and_then(|value| value.parse().ok());
    let headers = HeaderMap::from_iter(content_type.map(|value| (header::CONTENT_TYPE, value)));
    let body = SealedBody::new(&headers, text.into());
    for field in fields.iter_mut().filter(|field| is_long(field)) {
        let is_its =
            |(name, value): &&(String, String)| *name == field.name && value.starts_with(&field.value);
        if let Some((_, value)) = body.fields().into_iter().flatten().find(is_its) {
            (field.value, field.cut, field.digest) = (value.clone(), false, None);
        }
    }
    fields
}

pub(super) fn is_long(field: &Field) -> bool {
    field.cut && !field.masked && field.file.is_none()
}

/// The fields of a point's body, and those of a write as they were sent and as they are shown. A pair of long
/// values is made whole only if both recovered values match their digests.
pub(super) fn paired(point: &Description, actual: &Actual) -> (Vec<Field>, Vec<RawField>, Vec<Field>) {
    let write = &actual.write.request;
    let (mut planned, mut raw, mut shown) =
        (point.body.fields.clone(), actual.cut.fields.clone(), write.body.fields.clone());
    for (at, (old, new)) in whole_fields(point).into_iter().zip(whole_fields(write)).enumerate() {
        let is_planned = || actual.masker.is_field(&planned[at], &raw[at].with_value(&old.value));
        if is_long(&planned[at]) && !old.cut && is_planned() {
            let whole = raw[at].with_value(&new.value);
            if whole.hash() == raw[at].hash() {
                (planned[at], raw[at], shown[at]) = (old, whole, new);
            }
        }
    }
    (planned, raw, shown)
}
