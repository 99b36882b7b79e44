//! Writes types and signatures as C does.

use std::fmt;

use super::{Flow, Kind, Signature, Type};

impl Type {
    /// The declaration of `name` with this type, such as `int (*name)[3]`. `name` may be empty.
    pub fn declare(&self, name: &str) -> String {
        self.declare_as(self.name(), name)
    }

    /// What a typedef or an enum is made of, in words that do not use its name.
    pub fn underlying(&self) -> String {
        match self.kind() {
            Kind::Bool => "a boolean".into(),
            _ if self.is_signed() => "a signed integer".into(),
            _ if self.is_integer() => "an unsigned integer".into(),
            Kind::Float(_) => "a float".into(),
            Kind::VaList(_) => "a list of arguments".into(),
            _ => self.declare_as(None, ""),
        }
    }

    fn declare_as(&self, own: Option<&str>, name: &str) -> String {
        let qualifier = if self.is_const() { "const " } else { "" };
        let base = |base: &str| format!("{qualifier}{base} {name}").trim_end().to_owned();
        // A suffix binds tighter than a `*`.
        let grouped = || if name.starts_with('*') { format!("({name})") } else { name.to_owned() };
        match (own, self.kind()) {
            (Some(own), _) => base(own),
            (_, Kind::Pointer(pointee)) => pointee.declare(format!("*{qualifier}{name}").trim_end()),
            (_, Kind::Array(element, Some(len))) => element.declare(&format!("{}[{len}]", grouped())),
            (_, Kind::Array(element, None)) => element.declare(&format!("{}[]", grouped())),
            (_, Kind::Function(signature)) => signature.declare(&grouped()),
            (_, Kind::Complex(part)) => base(&format!("{part} _Complex")),
            (_, Kind::Vector(lane, _)) => {
                base(&format!("{lane} __attribute__((vector_size({})))", self.size()))
            }
            (_, Kind::Record(record)) => base(if record.is_union() { "union {...}" } else { "struct {...}" }),
            _ => base("enum {...}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.declare(""))
    }
}

impl Signature {
    fn declare(&self, name: &str) -> String {
        let mut list: Vec<_> = Vec::new();
        for parameter in self.named_parameters() {
            let flow = match parameter.flow {
                Flow::In => "",
                Flow::Out => "[out] ",
                Flow::InOut => "[in, out] ",
            };
            list.push(format!("{flow}{}", parameter.declare()));
        }
        list.extend(self.is_variadic().then(|| "...".into()));
        let list = if list.is_empty() { "void".into() } else { list.join(", ") };
        self.result().declare(&format!("{name}({list})"))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.declare(self.name().unwrap_or("")))
    }
}
