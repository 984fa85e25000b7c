//! Short texts for the user about a file.

/// A file may have any number of sections and keywords, but nobody reads more of them.
const MOST: usize = 50;

/// Says each thing once, in the order in which it came up.
#[derive(Default)]
pub(super) struct Notes(Vec<String>);

impl Notes {
    pub fn add(&mut self, text: impl Into<String>) {
        let text = text.into();
        if self.0.len() <= MOST && !self.0.contains(&text) {
            self.0.push(if self.0.len() < MOST { text } else { "and more".into() });
        }
    }

    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.0)
    }
}
