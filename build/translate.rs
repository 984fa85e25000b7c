//! Prints a small part of Rust as C++, and fails the build on the rest.
//!
//! Every integer is a `usize` and every real an `f64`, so literals need no inference.

use syn::punctuated::Punctuated;
use syn::{
    BinOp, Block, Expr, ExprIf, FnArg, Lit, Member, Pat, ReturnType, Stmt, Token, Type, UnOp,
};

/// Methods of numbers, which `kernels/loops.cuh` has as functions.
const NUMBER_METHODS: [&str; 6] = ["abs", "max", "min", "saturating_sub", "sqrt", "wrapping_mul"];

fn refuse(what: &str) -> ! {
    panic!("a parallel loop may not use {what}")
}

pub fn constant(constant: &syn::ItemConst) -> String {
    let (kind, value) = (type_name(&constant.ty), expression(&constant.expr));
    format!("constexpr {kind} {} = {value};\n", constant.ident)
}

pub fn structure(definition: &syn::ItemStruct, methods: &[&syn::ImplItemFn]) -> String {
    if !definition.attrs.iter().any(|attribute| attribute.path().is_ident("repr")) {
        refuse("a struct without repr(C)");
    }
    let field = |field: &syn::Field| match (type_name(&field.ty), &field.ident) {
        (kind, Some(name)) if kind != "bool" => format!("  {kind} {name};\n"),
        _ => refuse("an unnamed field, or one of less than eight bytes"),
    };
    let fields: String = definition.fields.iter().map(field).collect();
    let methods: String = methods.iter().map(|item| function(&item.sig, &item.block)).collect();
    format!("struct {} {{\n{fields}{methods}}};\n", definition.ident)
}

pub fn function(signature: &syn::Signature, body: &Block) -> String {
    let parameter = |argument: &FnArg| match argument {
        FnArg::Typed(typed) => Some(format!("{} {}", type_name(&typed.ty), binding(&typed.pat))),
        FnArg::Receiver(_) => None,
    };
    let parameters: Vec<_> = signature.inputs.iter().filter_map(parameter).collect();
    let (result, body) = match &signature.output {
        ReturnType::Default => ("void".into(), block(body, false)),
        ReturnType::Type(_, kind) => (type_name(kind), block(body, true)),
    };
    let constness = if signature.receiver().is_some() { " const" } else { "" };
    format!("INLINE {result} {}({}){constness} {body}", signature.ident, parameters.join(", "))
}

pub fn type_name(kind: &Type) -> String {
    let Type::Path(kind) = kind else { refuse("a type that is no plain name") };
    last_name(&kind.path)
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().expect("a path has a name").ident.to_string()
}

fn binding(pattern: &Pat) -> String {
    match pattern {
        Pat::Ident(name) => name.ident.to_string(),
        Pat::Wild(_) => "_".into(),
        _ => refuse("a pattern"),
    }
}

/// With `returns`, the block's last expression is the function's result.
fn block(body: &Block, returns: bool) -> String {
    let print = |(index, statement): (usize, &Stmt)| match statement {
        Stmt::Local(local) => definition(local),
        Stmt::Expr(value, None) if returns && index + 1 == body.stmts.len() => {
            format!("return {};\n", expression(value))
        }
        Stmt::Expr(action, _) => self::statement(action),
        _ => refuse("a macro or an item in a function"),
    };
    format!("{{\n{}}}\n", body.stmts.iter().enumerate().map(print).collect::<String>())
}

fn definition(local: &syn::Local) -> String {
    let Some(value) = &local.init else { refuse("a variable with no value") };
    let (name, value) = (binding(&local.pat), expression(&value.expr));
    // In C++ the name would already mean the new variable.
    if value.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).any(|word| word == name) {
        refuse(&format!("`{name}` in its own definition"));
    }
    format!("auto {name} = {value};\n")
}

fn statement(action: &Expr) -> String {
    match action {
        Expr::If(choice) => {
            let otherwise = choice.else_branch.as_ref().map(|(_, rest)| statement(rest));
            format!(
                "if ({}) {}{}",
                expression(&choice.cond),
                block(&choice.then_branch, false),
                otherwise.map_or(String::new(), |rest| format!("else {rest}"))
            )
        }
        Expr::Block(inner) => block(&inner.block, false),
        Expr::ForLoop(each) => {
            let (name, range) = (binding(&each.pat), expression(&each.expr));
            // Unrolling would only take the compiler many times as long.
            format!("PRAGMA(unroll 1) for (usize {name} : {range}) {}", block(&each.body, false))
        }
        Expr::Break(leave) if leave.label.is_none() => "break;\n".into(),
        Expr::Continue(next) if next.label.is_none() => "continue;\n".into(),
        Expr::Return(end) => {
            format!("return {};\n", end.expr.as_deref().map(expression).unwrap_or_default())
        }
        other => format!("{};\n", expression(other)),
    }
}

fn expression(value: &Expr) -> String {
    let list = |values: &Punctuated<Expr, Token![,]>| values.iter().map(expression).collect();
    match value {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(number) => format!("{}ull", number.base10_digits()),
            Lit::Float(number) => number.base10_digits().into(),
            Lit::Bool(flag) => flag.value.to_string(),
            _ => refuse("text"),
        },
        Expr::Path(name) if name.path.is_ident("self") => "(*this)".into(),
        Expr::Path(name) => last_name(&name.path),
        Expr::Paren(inner) => expression(&inner.expr),
        Expr::Field(access) => match &access.member {
            Member::Named(name) => format!("{}.{name}", expression(&access.base)),
            Member::Unnamed(_) => refuse("a tuple"),
        },
        Expr::Cast(cast) => format!("{}({})", type_name(&cast.ty), expression(&cast.expr)),
        Expr::Unary(unary) => match unary.op {
            UnOp::Neg(_) => format!("(-{})", expression(&unary.expr)),
            UnOp::Not(_) => format!("negated({})", expression(&unary.expr)),
            _ => refuse("a reference"),
        },
        Expr::Binary(both) => {
            format!(
                "({} {} {})",
                expression(&both.left),
                operator(both.op),
                expression(&both.right)
            )
        }
        Expr::Assign(both) => format!("{} = {}", expression(&both.left), expression(&both.right)),
        Expr::Range(range) => match (&range.start, range.limits, &range.end) {
            (Some(start), syn::RangeLimits::HalfOpen(_), Some(end)) => {
                format!("Range{{{}, {}}}", expression(start), expression(end))
            }
            _ => refuse("a range other than a..b"),
        },
        Expr::Call(call) => {
            let arguments: Vec<_> = list(&call.args);
            format!("{}({})", expression(&call.func), arguments.join(", "))
        }
        Expr::MethodCall(call) => {
            let (receiver, name) = (expression(&call.receiver), call.method.to_string());
            let arguments: Vec<_> = list(&call.args);
            if NUMBER_METHODS.contains(&name.as_str()) {
                format!("{name}({})", [vec![receiver], arguments].concat().join(", "))
            } else {
                format!("{receiver}.{name}({})", arguments.join(", "))
            }
        }
        Expr::If(choice) => conditional(choice),
        Expr::Block(inner) => value_of(&inner.block),
        _ => refuse("this kind of expression"),
    }
}

fn conditional(choice: &ExprIf) -> String {
    let Some((_, otherwise)) = &choice.else_branch else { refuse("a value with no else") };
    let (condition, then) = (expression(&choice.cond), value_of(&choice.then_branch));
    format!("({condition} ? {then} : {})", expression(otherwise))
}

fn value_of(body: &Block) -> String {
    match &body.stmts[..] {
        [Stmt::Expr(value, None)] => expression(value),
        _ => refuse("statements within a value"),
    }
}

fn operator(op: BinOp) -> &'static str {
    match op {
        BinOp::Add(_) => "+",
        BinOp::Sub(_) => "-",
        BinOp::Mul(_) => "*",
        BinOp::Div(_) => "/",
        BinOp::Rem(_) => "%",
        BinOp::And(_) => "&&",
        BinOp::Or(_) => "||",
        BinOp::BitAnd(_) => "&",
        BinOp::BitOr(_) => "|",
        BinOp::BitXor(_) => "^",
        BinOp::Shr(_) => ">>",
        BinOp::Eq(_) => "==",
        BinOp::Ne(_) => "!=",
        BinOp::Lt(_) => "<",
        BinOp::Le(_) => "<=",
        BinOp::Gt(_) => ">",
        BinOp::Ge(_) => ">=",
        BinOp::AddAssign(_) => "+=",
        BinOp::SubAssign(_) => "-=",
        _ => refuse("this operator"),
    }
}
