//! Reads a request's dotted parameters, such as `Filter.1.Value.2`, into typed inputs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::{ApiError, Outcome};

/// Deeper than any parameter of these APIs.
const MAX_DEPTH: usize = 12;

/// Declares inputs. A parameter that one of them has no field for is refused as not modelled.
macro_rules! input {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(rename_all = "PascalCase", deny_unknown_fields)]
        $item
    )*};
}
pub(crate) use input;

pub(crate) struct Request {
    pub action: String,
    pub version: String,
    pub client_token: Option<String>,
    /// Every other parameter.
    pub form: Form,
}

impl Request {
    pub fn parse<'a>(pairs: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>) -> Self {
        let (mut action, mut version, mut client_token, mut form) = Default::default();
        for (name, value) in pairs {
            let value = value.into_owned();
            match name.as_ref() {
                "Action" => action = value,
                "Version" => version = value,
                "ClientToken" => client_token = Some(value),
                path => Form::set(&mut form, path, value),
            }
        }
        Self { action, version, client_token, form }
    }

    pub fn input<T: DeserializeOwned>(&self) -> Outcome<T> {
        self.form.read()
    }
}

/// Parameters as a tree.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Form {
    pub value: Option<String>,
    pub children: BTreeMap<String, Form>,
}

impl Form {
    pub fn set(&mut self, path: &str, value: String) {
        let names = path.splitn(MAX_DEPTH, '.');
        names.fold(self, |node, name| node.children.entry(name.into()).or_default()).value = Some(value);
    }

    pub fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    pub fn read<T: DeserializeOwned>(&self) -> Outcome<T> {
        T::deserialize(self)
    }

    pub fn without_empty_values(&self) -> Self {
        let children =
            self.children.iter().filter(|(name, it)| *name == "NoDevice" || it.value.as_deref() != Some(""));
        let children = children.map(|(name, child)| (name.clone(), child.without_empty_values()));
        Self { value: self.value.clone(), children: children.collect() }
    }

    /// Removes a parameter with all that is under it.
    pub fn take(&mut self, name: &str) -> Option<Form> {
        self.children.remove(name)
    }

    pub fn take_as<T: DeserializeOwned>(&mut self, name: &str) -> Outcome<Option<T>> {
        self.take(name).map(|form| form.read()).transpose()
    }

    /// The entries in order, if this is a list.
    pub fn entries(&self) -> Option<Vec<&Form>> {
        let list = self.children.get("member").unwrap_or(self);
        let numbered = list.children.iter().map(|(name, entry)| Some((name.parse::<u32>().ok()?, entry)));
        let numbered: Vec<_> = numbered.collect::<Option<_>>()?;
        let is_scalar = list.value.as_ref().is_some_and(|value| !value.is_empty());
        (!is_scalar)
            .then(|| numbered.into_iter().sorted_by_key(|(number, _)| *number).map(|it| it.1).collect())
    }

    fn text(&self) -> Outcome<&str> {
        self.value.as_deref().ok_or_else(|| ApiError::invalid("Expected a value, not a structure"))
    }

    fn scalar<T: std::str::FromStr>(&self) -> Outcome<T> {
        let text = self.text()?;
        text.parse().map_err(|_| ApiError::invalid(format!("Invalid value '{text}'")))
    }
}

impl de::Error for ApiError {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::invalid(message.to_string())
    }

    fn unknown_field(field: &str, _: &'static [&'static str]) -> Self {
        Self::not_modelled(format_args!("the parameter {field}"))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::missing(field)
    }
}

macro_rules! scalars {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
            visitor.$visit(self.scalar()?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &Form {
    type Error = ApiError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_str(self.text()?)
    }

    scalars!(deserialize_bool => visit_bool, deserialize_u16 => visit_u16, deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64, deserialize_f64 => visit_f64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let entries = self.entries().ok_or_else(|| ApiError::invalid("Expected a numbered list"))?;
        visitor.visit_seq(SeqDeserializer::new(entries.into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Outcome<V::Value> {
        if let Some(value) = &self.value {
            return Err(ApiError::invalid(format!("Expected a structure, not '{value}'")));
        }
        visitor
            .visit_map(MapDeserializer::new(self.children.iter().map(|(name, child)| (name.as_str(), child))))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, ApiError> for &Form {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
