//! Where in a problem file the field of an error stands.

use toml::de::{DeTable, DeValue};

use crate::service::proto;

impl proto::Problem {
    /// The line, from 1, of as much of `field` as the text has. That is a path such as
    /// `boundary[1].traction[0]`.
    pub fn line_of(text: &str, field: &str) -> Option<usize> {
        let text = text.trim_start_matches('\u{feff}');
        let document = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
        let (mut value, mut start) = (&document, None);
        for step in field.split(['.', '[']) {
            let inner = match step.strip_suffix(']') {
                Some(index) => index.parse::<usize>().ok().and_then(|index| value.get(index)),
                None => value.get(step),
            };
            let Some(inner) = inner else { break };
            (value, start) = (inner.get_ref(), Some(inner.span().start));
        }
        start.map(|start| 1 + text[..start].matches('\n').count())
    }
}
