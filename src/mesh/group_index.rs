//! Finds the groups that a text names, in a time that does not grow with their number.

use foldhash::HashMap;

/// A message lists groups until it has this many bytes, since it travels in a gRPC header.
const MAX_CHOICES_LENGTH: usize = 1500;

/// A way in which a text can name a group.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Name(String),
    Number(u32),
    /// In lower case, since Abaqus ignores case.
    Folded(String),
    /// The same without the name of an Abaqus instance before it.
    Own(String),
}

impl Key {
    /// The readings of a text. The first that finds a group counts.
    pub fn readings(text: &str) -> [Self; 3] {
        let (name, folded) = (Self::Name(text.into()), text.to_ascii_lowercase());
        match text.parse() {
            Ok(number) => [name, Self::Number(number), Self::Folded(folded)],
            Err(_) => [name, Self::Folded(folded.clone()), Self::Own(folded)],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Title<'a> {
    pub id: Option<u32>,
    pub name: Option<&'a str>,
}

impl Title<'_> {
    fn keys(self) -> impl Iterator<Item = Key> {
        let folded = self.name.map(str::to_ascii_lowercase);
        let own = folded.as_ref().and_then(|name| Some(Key::Own(name.rsplit_once('.')?.1.into())));
        let name = self.name.map(|name| Key::Name(name.into()));
        [name, self.id.map(Key::Number), folded.map(Key::Folded), own].into_iter().flatten()
    }

    /// The name is whole, so that it can be copied.
    fn describe(self) -> String {
        match (self.name.map(|name| format!("{name:?}")), self.id) {
            (Some(name), Some(id)) => format!("{name} ({id})"),
            (name, id) => name.or(id.map(|id| id.to_string())).unwrap_or_default(),
        }
    }
}

/// From each key to the places of its groups.
pub(super) struct GroupIndex(HashMap<Key, Vec<usize>>);

impl GroupIndex {
    pub fn new<'a>(titles: impl Iterator<Item = Title<'a>>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::default();
        for (place, title) in titles.enumerate() {
            title.keys().for_each(|key| places.entry(key).or_default().push(place));
        }
        Self(places)
    }

    pub fn get(&self, key: &Key) -> &[usize] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn reading_of(&self, text: &str) -> Option<Key> {
        Key::readings(text).into_iter().find(|key| self.has(key))
    }
}

pub(super) fn choices<'a>(mut titles: impl Iterator<Item = Title<'a>>) -> String {
    let mut list = String::from("\"all\"");
    while let Some(title) = titles.next() {
        if list.len() > MAX_CHOICES_LENGTH {
            return format!("{list} and {} more", 1 + titles.count());
        }
        list = format!("{list}, {}", title.describe());
    }
    list
}
