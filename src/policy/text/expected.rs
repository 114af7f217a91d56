//! What a type expects at a path. toml's errors hold only a sentence, so the type itself is asked.

use std::iter::once;

use serde::de::{
    self, DeserializeOwned, IntoDeserializer, Visitor,
    value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer},
};
use serde_path_to_error::{Path, Segment};

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub enum Expected {
    Key { unknown: String, known: &'static [&'static str] },
    List,
    Other,
}

impl Expected {
    pub fn at<T: DeserializeOwned>(path: &Path) -> Self {
        T::deserialize(Probe(&path.iter().collect::<Vec<_>>())).err().unwrap_or(Self::Other)
    }
}

impl de::Error for Expected {
    fn custom<T>(_: T) -> Self {
        Self::Other
    }

    fn unknown_field(unknown: &str, known: &'static [&'static str]) -> Self {
        Self::Key { unknown: unknown.into(), known }
    }
}

/// A document that holds nothing but this path.
struct Probe<'a>(&'a [&'a Segment]);

impl<'de> de::Deserializer<'de> for Probe<'de> {
    type Error = Expected;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Expected> {
        match self.0 {
            [Segment::Seq { .. }, rest @ ..] => visitor.visit_seq(SeqDeserializer::new(once(Self(rest)))),
            [Segment::Map { key }, rest @ ..] => {
                visitor.visit_map(MapDeserializer::new(once((BorrowedStrDeserializer::new(key), Self(rest)))))
            }
            _ => Err(Expected::Other),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Expected> {
        if self.0.is_empty() { Err(Expected::List) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Expected> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Expected> for Probe<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
