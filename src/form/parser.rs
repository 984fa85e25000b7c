//! Reads an expression straight into the graph.
//!
//! ```text
//! text       = { name "=" expression ";" } expression
//! expression = operand { sign operand }        from loosest: < <= > >=, + -, * /, ^
//! operand    = ("-" | "+") operand | atom { "[" index { "," index } "]" }
//! atom       = number | name | name "(" list ")" | "(" expression ")" | "[" list "]"
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use super::location::located;
use super::tokens::{Token, tokenize};
use super::{
    Graph, Leaf, Linearity, MAX_DEPTH, MAX_EXPRESSION_BYTES, MAX_EXTENT, Node, Tensor, Vocabulary,
    functions,
};
use crate::error::{Error, Result, invalid, quoted, require};

/// A scope that defines this also knows it as `t`, unless that is the user's own name.
pub const TIME: &str = "_t";

/// The names that expressions may use.
#[derive(Clone)]
pub struct Scope<'g> {
    pub graph: &'g Graph,
    pub dim: usize,
    pub is_on_faces: bool,
    /// For a nonlinear form: each component of the field at which its derivative is taken.
    pub state: Vec<Node>,
    /// Whether a comparison with NaN, and an `if` that tests one, give NaN.
    pub passes_on_nan: bool,
    pub vocabulary: Option<Arc<dyn Vocabulary>>,
    names: BTreeMap<String, Tensor>,
    /// Refuse, at the place where it happens, whatever is not linear in `u`.
    linear: bool,
}

impl<'g> Scope<'g> {
    /// A scope for work that has no position.
    pub fn without_mesh(graph: &'g Graph) -> Self {
        let pi = Tensor::scalar(graph.constant(std::f64::consts::PI));
        let names = [("pi".to_owned(), pi)].into();
        Self {
            graph,
            dim: 1,
            is_on_faces: false,
            state: Vec::new(),
            passes_on_nan: true,
            vocabulary: None,
            names,
            linear: false,
        }
    }

    /// A scope on faces, which also has their normal.
    pub fn on_faces(graph: &'g Graph, normal: Tensor) -> Self {
        let mut scope = Self { is_on_faces: true, ..Self::new(graph, normal.entries.len()) };
        scope.names.insert("normal".into(), normal);
        scope
    }

    /// The quadrature weight times the ratio of the physical measure to the reference one.
    pub fn measure(&self) -> Node {
        self.names["JxW"].entries[0]
    }

    /// A scope with the position and the constants.
    pub fn new(graph: &'g Graph, dim: usize) -> Self {
        let position = Tensor::from_fn(&[dim], |d| graph.leaf(Leaf::Position(d)));
        let axes =
            ["x", "y", "z"].into_iter().zip(position.entries.iter().copied().map(Tensor::scalar));
        let others = [
            ("position", position.clone()),
            ("I", Tensor::identity(dim)),
            ("JxW", Tensor::scalar(graph.leaf(Leaf::Measure))),
        ];
        let mut scope = Self { dim, ..Self::without_mesh(graph) };
        scope.names.extend(axes.chain(others).map(|(name, value)| (name.to_owned(), value)));
        scope
    }

    pub fn define(&mut self, name: &str, value: Tensor) -> Result<()> {
        require!(
            name.len() <= 64 && tokenize(name).is_ok_and(|tokens| tokens[0].1 == Token::Name(name)),
            "{} is no name: use up to 64 letters, digits and _, with no digit first",
            quoted(name)
        );
        let kept_for_the_field = name == "u" && self.names.contains_key("position");
        require!(!kept_for_the_field && !self.names.contains_key(name), "the name {name} is taken");
        self.names.insert(name.to_owned(), value);
        Ok(())
    }

    /// This scope with the input field `u`.
    pub fn with_field(&self, components: usize, linear: bool) -> Self {
        let value = |component| self.graph.leaf(Leaf::Field { component, slot: 0 });
        let mut scope = Self { linear, ..self.clone() };
        scope.names.insert("u".into(), Tensor::from_fn(&Tensor::field_shape(components), value));
        scope
    }

    /// This scope with another field as `u`.
    pub fn with_state(&self, state: Tensor) -> Self {
        let mut scope = self.without_field();
        scope.names.insert("u".into(), state);
        scope
    }

    pub fn has_field(&self) -> bool {
        self.names.contains_key("u")
    }

    pub fn with_vocabulary(&self, vocabulary: Arc<dyn Vocabulary>) -> Self {
        Self { vocabulary: Some(vocabulary), ..self.clone() }
    }

    /// This scope for a value that may not depend on `u`.
    pub fn without_field(&self) -> Self {
        let mut scope = Self { linear: false, ..self.clone() };
        scope.names.remove("u");
        scope
    }

    /// The value of a name that is defined here, or else of one in the vocabulary.
    pub fn meaning(&self, name: &str) -> Result<Option<Tensor>> {
        let time = || self.names.get(TIME).filter(|_| name == "t");
        match (self.names.get(name).or_else(time), &self.vocabulary) {
            (None, Some(vocabulary)) => self.graph.uncounted(|| vocabulary.meaning(name, self)),
            (value, _) => Ok(value.cloned()),
        }
    }

    /// One that is defined here, and not by the vocabulary.
    pub fn defined(&self, name: &str) -> Option<&Tensor> {
        self.names.get(name)
    }

    pub fn named(&self, name: &str) -> Result<Tensor> {
        self.meaning(name)?.ok_or_else(|| invalid!("{name} is not known here"))
    }

    /// The physical gradient, which adds a last index.
    pub fn gradient(&self, of: &Tensor) -> Result<Tensor> {
        functions::gradient(self, of).map_err(|complaint| invalid!("{complaint}"))
    }

    pub fn parse(&self, text: &str) -> Result<Tensor> {
        let length = text.len();
        require!(
            length <= MAX_EXPRESSION_BYTES,
            "the expression has {length} bytes; allowed are {MAX_EXPRESSION_BYTES}"
        );
        let tokens =
            tokenize(text).map_err(|at| located(text, at, "this is no number, name or sign"))?;
        Parser { scope: self.clone(), text, tokens, next: 0, depth: 0 }.whole_text()
    }

    /// Parses a request's field that must have one of `shapes`. An empty text, or `0`, is zero.
    pub fn parse_field(&self, field: &str, text: &str, shapes: &[&[usize]]) -> Result<Tensor> {
        let value = match text.trim() {
            "" => Tensor::scalar(Node::ZERO),
            _ => self.parse(text).map_err(|error| error.in_field(field))?,
        };
        value.shaped(field, shapes)
    }
}

struct Parser<'g, 't> {
    scope: Scope<'g>,
    text: &'t str,
    tokens: Vec<(usize, Token<'t>)>,
    next: usize,
    depth: usize,
}

/// How tightly a sign holds its left and its right operand.
fn binding(sign: &str) -> Option<(u8, u8)> {
    match sign {
        "<" | "<=" | ">" | ">=" => Some((COMPARISON, 2)),
        "+" | "-" => Some((2, 3)),
        "*" | "/" => Some((3, 4)),
        "^" => Some((POWER, POWER)),
        _ => None,
    }
}

const COMPARISON: u8 = 1;
/// The binding of `^`, the only sign that holds tighter than a leading minus.
const POWER: u8 = 4;

impl<'t> Parser<'_, 't> {
    /// Definitions, and the expression for which alone they hold. Also tells where that starts.
    fn block(&mut self) -> Result<(usize, Tensor)> {
        let mut defined = Vec::new();
        while let [(at, Token::Name(name)), (_, Token::Sign("=")), ..] = self.tokens[self.next..] {
            self.next += 2;
            let value = self.expression(0)?;
            self.expect(";")?;
            self.scope.define(name, value).map_err(|error| self.error(at, &error.to_string()))?;
            defined.push(name);
        }
        let result = (self.tokens[self.next].0, self.expression(0)?);
        for name in defined {
            self.scope.names.remove(name);
        }
        Ok(result)
    }

    fn whole_text(&mut self) -> Result<Tensor> {
        let (start, value) = self.block()?;
        let (at, token) = self.tokens[self.next];
        if token != Token::End {
            return Err(self.error(at, "expected a sign such as + or *, or the end"));
        }
        let graph = self.scope.graph;
        let has_u =
            |&entry: &Node| entry == Node::ZERO || graph.linearity(entry) == Linearity::Linear;
        if self.scope.linear && !value.entries.iter().all(has_u) {
            return Err(self.error(start, "every term of a linear form must hold u or grad(u)"));
        }
        Ok(value)
    }

    fn expression(&mut self, least_binding: u8) -> Result<Tensor> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let complaint =
                format!("the expression nests deeper than the {MAX_DEPTH} levels allowed");
            return Err(self.error(self.tokens[self.next].0, &complaint));
        }
        let (mut value, mut compared) = (self.operand()?, false);
        while let (at, Token::Sign(sign)) = self.tokens[self.next]
            && let Some((left, right)) = binding(sign)
            && left >= least_binding
        {
            if left == COMPARISON && std::mem::replace(&mut compared, true) {
                return Err(self.error(at, "comparisons do not chain; write (a < x) * (x < b)"));
            }
            self.next += 1;
            let other = self.expression(right)?;
            value = self.checked(at, functions::infix(&self.scope, sign, &value, &other))?;
        }
        self.depth -= 1;
        Ok(value)
    }

    fn operand(&mut self) -> Result<Tensor> {
        let graph = self.scope.graph;
        let (at, token) = self.take();
        let atom = match token {
            Token::Sign("+") => return self.expression(POWER),
            Token::Sign("-") => return Ok(self.expression(POWER)?.map(|entry| graph.neg(entry))),
            Token::Number(value) => Ok(Tensor::scalar(graph.constant(value))),

            Token::Name(name) if self.accept("(") => {
                let arguments = self.list(")")?;
                functions::call(&self.scope, name, &arguments)
            }
            Token::Name(name) => self.scope.meaning(name)?.ok_or_else(|| {
                let derived =
                    self.scope.vocabulary.iter().flat_map(|words| words.names(&self.scope));
                let known: Vec<_> = self
                    .scope
                    .names
                    .keys()
                    .map(|name| if name == TIME { "t" } else { name })
                    .filter(|name| !name.starts_with('_'))
                    .take(40)
                    .chain(derived.map(|name| -> &str { name }))
                    .collect();
                format!("unknown name; known here are {}", known.join(", "))
            }),
            Token::Sign("(") => {
                let inside = self.block()?.1;
                self.expect(")")?;
                Ok(inside)
            }
            Token::Sign("[") => stacked(self.list("]")?),
            _ => Err("expected a number, a name or a bracket".into()),
        };
        let mut value = self.checked(at, atom)?;
        while self.accept("[") {
            let at = self.tokens[self.next].0;
            for index in self.list("]")? {
                value = self.checked(at, indexed(graph, &value, &index))?;
            }
        }
        Ok(value)
    }

    fn list(&mut self, close: &str) -> Result<Vec<Tensor>> {
        let mut items = vec![self.block()?.1];
        while self.accept(",") {
            if items.len() == MAX_EXTENT {
                let complaint = format!("a list has at most {MAX_EXTENT} entries");
                return Err(self.error(self.tokens[self.next].0, &complaint));
            }
            items.push(self.block()?.1);
        }
        self.expect(close)?;
        Ok(items)
    }

    /// Blames the token at `offset` for whatever is wrong with the value that it made.
    fn checked(&self, offset: usize, value: Result<Tensor, String>) -> Result<Tensor> {
        let graph = self.scope.graph;
        let check = |value: Tensor| {
            functions::check_size(graph)?;
            for &entry in &value.entries {
                if let Some(number) = graph.as_constant(entry).filter(|number| !number.is_finite())
                {
                    return Err(format!("this gives {number}; values must be finite"));
                }
                if self.scope.linear && graph.linearity(entry) == Linearity::Nonlinear {
                    return Err(
                        "this is not linear in u; such a form is a residual or an energy".into()
                    );
                }
            }
            Ok(value)
        };
        value.and_then(check).map_err(|complaint| self.error(offset, &complaint))
    }

    fn take(&mut self) -> (usize, Token<'t>) {
        let token = self.tokens[self.next];
        self.next += usize::from(token.1 != Token::End);
        token
    }

    fn accept(&mut self, sign: &str) -> bool {
        let found = self.tokens[self.next].1 == Token::Sign(sign);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        if self.accept(sign) {
            Ok(())
        } else {
            Err(self.error(self.tokens[self.next].0, &format!("expected {sign}")))
        }
    }

    fn error(&self, offset: usize, complaint: &str) -> Error {
        located(self.text, offset, complaint)
    }
}

/// `[a, b]`: scalars make a vector, and vectors the rows of a matrix.
pub(super) fn stacked(items: Vec<Tensor>) -> Result<Tensor, String> {
    let inner = items[0].shape.clone();
    if inner.len() > 1 || items.iter().any(|item| item.shape != inner) {
        return Err("a list must hold scalars, or vectors of one length".into());
    }
    let shape = [vec![items.len()], inner].concat();
    Ok(Tensor { shape, entries: items.into_iter().flat_map(|item| item.entries).collect() })
}

fn indexed(graph: &Graph, value: &Tensor, index: &Tensor) -> Result<Tensor, String> {
    let (&extent, rest) = value.shape.split_first().ok_or("a scalar takes no index")?;
    let number = index.as_scalar().and_then(|node| graph.as_constant(node));
    let row = (0..extent).find(|&row| number == Some(row as f64));
    let row = row.ok_or(format!("the index must be a whole number from 0 to {}", extent - 1))?;
    Ok(Tensor::from_fn(rest, |k| value.entries[row * value.entries.len() / extent + k]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn constants(text: &str) -> Vec<f64> {
        let graph = Graph::default();
        let value = Scope::new(&graph, 3).parse(text).unwrap();
        value.entries.iter().map(|&entry| graph.as_constant(entry).unwrap()).collect()
    }

    fn complaint(text: &str) -> String {
        let graph = Graph::default();
        Scope::new(&graph, 2).with_field(1, true).parse(text).unwrap_err().to_string()
    }

    #[test]
    fn signs_bind_as_in_mathematics() {
        let cases = [
            ("-2^2", -4.0),
            ("2^3^2", 512.0),
            ("2**-1 * 4", 2.0),
            ("1 - 2 - 3", -4.0),
            ("8 / 4 / 2", 1.0),
            ("2 * -3 + 1", -5.0),
            ("1 + 1 < 3", 1.0),
            (" .5e1\r\n+ 1. ", 6.0),
            ("a = 2; b = a * a; b + a", 6.0),
            ("(a = 2; a) * [a = 3; a, a = 5; a][1]", 10.0),
        ];
        for (text, expected) in cases {
            assert_eq!(constants(text), [expected], "{text}");
        }
    }

    #[test]
    fn vectors_and_matrices() {
        assert_eq!(constants("[[1, 2], [3, 4]] * [1, 10]"), [21.0, 43.0]);
        assert_eq!(constants("[1, 10] * [[1, 2], [3, 4]]"), [31.0, 42.0]);
        assert_eq!(constants("inv([[1, 2], [3, 4]])"), [-2.0, 1.0, 1.5, -0.5]);
        assert_eq!(
            constants("A = [[2, 0, 1], [1, 1, 0], [0, 2, 1]]; inner(inv(A) * A - I, A)"),
            [0.0]
        );
        assert_eq!(constants("det([[2, 0, 1], [1, 1, 0], [0, 2, 1]])"), [4.0]);
        assert_eq!(constants("cross([1, 0, 0], [0, 1, 0])"), [0.0, 0.0, 1.0]);
        assert_eq!(constants("outer([1, 2], [3, 4])[1, 0] + sym([[0, 2], [4, 0]])[0][1]"), [9.0]);
        assert_eq!(constants("grad([2 * y, x + 3 * z])"), [0.0, 2.0, 0.0, 1.0, 0.0, 3.0]);
        assert_eq!(constants("div(position) + norm([3, 4])"), [8.0]);
    }

    #[test]
    fn errors_point_at_the_place() {
        let cases = [
            ("u * z", "column 5, \"z\": unknown name"),
            ("u * (1 + x", "column 11, the end: expected )"),
            ("x * u * u", "column 7, \"* u\": this is not linear in u"),
            ("u + 1", "column 3, \"+ 1\": this is not linear in u"),
            ("sin(x)", "column 1, \"sin(x)\": every term"),
            ("u * (1 / 0)", "column 8, \"/ 0)\": this gives inf"),
            ("u + grad(u)", "+ cannot combine a scalar with a vector of 2"),
            ("grad(u)[2]", "column 9, \"2]\": the index must be a whole number from 0 to 1"),
            ("div(grad(u))", "cannot be differentiated"),
            ("u × 2", "column 3, \"× 2\": this is no number"),
            ("u * (0 < x < 1)", "column 12, \"< 1)\": comparisons do not chain"),
            (
                "u * [[1, 0], [\x0cmax(x, y)\x0c, \x0c1 + qq\x0c]]",
                "column 5 of entry [1][1], \"qq\":",
            ),
            ("u * [\x0c1 +\x0c, 0]", "column 4 of entry [0], the end:"),
            ("u * [\x0c1\x0c, qq]", "column 9, \"qq]\":"),
            ("2 u", "column 3, \"u\": expected a sign"),
            ("sine(x) * u", "unknown function; there are abs, sqrt"),
        ];
        for (text, expected) in cases {
            assert!(complaint(text).contains(expected), "{text}: {}", complaint(text));
        }
    }

    #[test]
    fn size_and_depth_are_limited() {
        assert!(complaint(&"(".repeat(10_000)).contains("64 levels"));
        assert!(complaint(&"-".repeat(10_000)).contains("64 levels"));
        assert!(complaint(&" ".repeat(20_000)).contains("20000 bytes"));
        let long: String = (2..1500).map(|k| format!("{k}*u+")).collect();
        assert!(complaint(&long).contains("2000 operations"));
    }
}
