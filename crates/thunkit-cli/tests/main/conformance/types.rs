//! Random C types. Nothing here knows how they are laid out or passed.
//!
//! It avoids the cases of `docs/types.md` in which gcc departs from the ABI document and thunkit does not: in
//! a small struct, an array of packed structs or of no length, `: 0` in a union, and a complex `_Float16` after
//! another field. Others are noted where they are avoided.

use std::fmt::Write;

use fastrand::Rng;
use thunkit::Target;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Void,
    Signed,
    Unsigned,
    Float,
    Enum,
    /// A vector of one float, which gcc does not pass as Microsoft says.
    LoneFloat,
    Other,
}

/// A type, whose index in its pool names its helpers in the C file.
#[derive(Clone)]
pub struct Type {
    pub name: String,
    pub kind: Kind,
    /// Its members' bytes, to steer sizes by. Padding is not counted.
    pub weight: usize,
    /// The `typedef`, if it needs one.
    pub definition: String,
    /// Statements that set the bits of `*v` that are not padding.
    pub mask: String,
    /// Its `ffi_type`'s fields but for the elements, and their indices.
    pub ffi: (String, Vec<usize>),
    /// Statements that show the driver where the fields of `v` are.
    pub layout: String,
    pub is_complex_float: bool,
    /// It ends with a flexible member, so nothing may contain it.
    is_flexible: bool,
    /// It or a part of it is packed.
    is_packed: bool,
    /// It or a part of it is a complex `_Float16`.
    has_complex_half: bool,
}

impl Type {
    /// C promotes these in a variadic call.
    pub fn is_promoted(&self) -> bool {
        self.name == "float" || self.kind == Kind::Enum || (self.is_integer() && self.weight < 4)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }
}

const SCALARS: [(&str, Kind, usize, &str); 15] = [
    ("void", Kind::Void, 0, "VOID"),
    ("signed char", Kind::Signed, 1, "SINT8"),
    ("unsigned char", Kind::Unsigned, 1, "UINT8"),
    ("short", Kind::Signed, 2, "SINT16"),
    ("unsigned short", Kind::Unsigned, 2, "UINT16"),
    ("int", Kind::Signed, 4, "SINT32"),
    ("unsigned", Kind::Unsigned, 4, "UINT32"),
    ("long long", Kind::Signed, 8, "SINT64"),
    ("unsigned long long", Kind::Unsigned, 8, "UINT64"),
    ("float", Kind::Float, 4, "FLOAT"),
    ("double", Kind::Float, 8, "DOUBLE"),
    ("void *", Kind::Other, 8, "POINTER"),
    ("long double", Kind::Float, 16, "LONGDOUBLE"),
    ("__int128", Kind::Signed, 16, "SINT128"),
    ("unsigned __int128", Kind::Unsigned, 16, "UINT128"),
];
/// Those that libffi has no word for.
const MORE_SCALARS: [(&str, Kind, usize, &str); 5] = [
    ("_Bool", Kind::Unsigned, 1, "VOID"),
    ("char", Kind::Signed, 1, "VOID"),
    ("long", Kind::Signed, 8, "VOID"),
    ("_Float16", Kind::Float, 2, "VOID"),
    ("__float128", Kind::Float, 16, "VOID"),
];
pub const VOID: usize = 0;
const WHOLE: &str = "fill(v, sizeof *v);";

pub struct Pool {
    pub types: Vec<Type>,
    pub rng: Rng,
    /// `None` for only what libffi can describe, and otherwise the bytes of the widest vector.
    widest_vector: Option<usize>,
    scalars: usize,
    pub target: Target,
    /// Only Microsoft's types are used then, and no bit-fields, which clang for MinGW lays out in its own way.
    pub has_vectorcall: bool,
}

fn is_arm(target: Target) -> bool {
    matches!(target, Target::Aarch64Linux | Target::Aarch64Apple)
}

impl Pool {
    pub fn new(seed: u64, target: Target, widest_vector: Option<usize>, has_vectorcall: bool) -> Self {
        let scalar = |(name, kind, weight, code): (&str, Kind, usize, &str)| Type {
            name: name.into(),
            kind: if name == "char" && target == Target::Aarch64Linux { Kind::Unsigned } else { kind },
            weight: if (name == "long" && target.is_windows())
                || (target.is_i386() && ["long", "void *"].contains(&name))
            {
                4
            } else {
                weight
            },
            definition: String::new(),
            mask: match name {
                "void" => "",
                "_Bool" => "*v = 1;",
                "long double" => "fill(v, LONG_DOUBLE_BYTES);",
                _ => WHOLE,
            }
            .into(),
            ffi: (format!("sizeof({name}), __alignof__({name}), FFI_TYPE({code})"), vec![]),
            layout: String::new(),
            is_complex_float: false,
            is_flexible: false,
            is_packed: false,
            has_complex_half: false,
        };
        let more = if widest_vector.is_some() { &MORE_SCALARS[..] } else { &[] };
        let is_there = |name: &str| match name {
            "__float128" if is_arm(target) => false,
            "__int128" | "unsigned __int128" if target.is_i386() => false,
            "__float128" | "_Float16" | "long double" | "__int128" | "unsigned __int128" => !has_vectorcall,
            _ => true,
        };
        let types: Vec<_> =
            SCALARS.iter().chain(more).copied().filter(|it| is_there(it.0)).map(scalar).collect();
        let mut pool = Self {
            scalars: types.len(),
            types,
            rng: Rng::with_seed(seed),
            widest_vector,
            target,
            has_vectorcall,
        };
        for _ in 0..60 {
            let ty = match (pool.rng.u8(..20), widest_vector) {
                (0..2, _) if !has_vectorcall => pool.complex(),
                (2..4, _) => pool.vector(),
                (4, Some(_)) => pool.enumeration(),
                (5, Some(_)) if !has_vectorcall => pool.alias(),
                _ => pool.record(),
            };
            pool.types.push(ty);
        }
        pool
    }

    /// A random type that is not `void` and passes the test. Some type must.
    pub fn pick(&mut self, test: impl Fn(&Type) -> bool) -> usize {
        let end = if self.rng.bool() { self.scalars } else { self.types.len() };
        let among = |end| (1..end).filter(|&index| test(&self.types[index])).collect::<Vec<_>>();
        let choices =
            Some(among(end)).filter(|choices| !choices.is_empty()).unwrap_or_else(|| among(self.types.len()));
        self.rng.choice(choices).unwrap()
    }

    fn pick_number(&mut self, largest: usize) -> usize {
        self.pick(|ty| {
            (ty.is_integer() || ty.kind == Kind::Float) && ty.weight <= largest && ty.name != "_Bool"
        })
    }

    /// True one time in `odds`, unless libffi could not describe the outcome.
    fn is_odd(&mut self, odds: u8) -> bool {
        self.widest_vector.is_some() && self.rng.u8(..odds) == 0
    }

    /// `{}` in the declaration is the type's name.
    fn named(&self, declaration: &str, weight: usize, mask: &str) -> Type {
        let name = format!("t{}", self.types.len());
        let (definition, ffi) =
            (format!("typedef {};\n", declaration.replace("{}", &name)), ("0, 0, 0".into(), vec![]));
        Type {
            name,
            kind: Kind::Other,
            weight,
            definition,
            mask: mask.into(),
            ffi,
            layout: String::new(),
            is_complex_float: false,
            is_flexible: false,
            is_packed: false,
            has_complex_half: false,
        }
    }

    fn complex(&mut self) -> Type {
        let part =
            if self.rng.u8(..4) == 0 { self.pick_number(8) } else { self.pick(|ty| ty.kind == Kind::Float) };
        let Type { name, weight, .. } = &self.types[part];
        let mask = format!("mask{part}(v); mask{part}((char *)v + sizeof *v / 2);");
        let ffi = (format!("2 * sizeof({name}), __alignof__({name}), FFI_TYPE(COMPLEX)"), vec![part]);
        // gcc has no keywords for this one.
        let declaration = if name == "__float128" {
            "_Complex float {} __attribute__((mode(TC)))".into()
        } else {
            format!("_Complex {name} {{}}")
        };
        Type {
            ffi,
            is_complex_float: self.types[part].kind == Kind::Float,
            has_complex_half: name == "_Float16",
            ..self.named(&declaration, 2 * weight, &mask)
        }
    }

    fn vector(&mut self) -> Type {
        let size = match self.widest_vector {
            Some(widest) => widest.min(1 << self.rng.u8(2..7)),
            None => 8 << self.rng.u8(..2),
        };
        let size = size.max(if self.target == Target::Aarch64Apple { 8 } else { 0 });
        let size = size.max(if self.has_vectorcall || self.target.is_i386() { 16 } else { 0 });
        let largest = if self.is_odd(8) { size } else { size / 2 };
        let mut lane = self.pick_number(largest.min(8));
        // The AAPCS64 has no vectors of under 8 bytes, and gcc gives up on registers for those of floats.
        while size < 8 && is_arm(self.target) && !self.types[lane].is_integer() {
            lane = self.pick_number(largest);
        }
        let Type { name, weight, .. } = &self.types[lane];
        let ffi = ("0, 0, FFI_TYPE(VECTOR)".into(), vec![lane; size / weight]);
        let kind = if size == *weight && self.types[lane].kind == Kind::Float {
            Kind::LoneFloat
        } else {
            Kind::Other
        };
        Type {
            ffi,
            kind,
            ..self.named(&format!("{name} {{}} __attribute__((vector_size({size})))"), size, WHOLE)
        }
    }

    fn enumeration(&mut self) -> Type {
        let value = self
            .rng
            .choice(["3", "-3", "200", "-200", "70000", "0x80000000", "1ULL << 40", "-(1LL << 40)"])
            .unwrap();
        let attribute = if self.rng.bool() { "__attribute__((packed))" } else { "" };
        // Its size is the compiler's to know, so it is kept out of variadic calls and bit-fields.
        let ty =
            self.named(&format!("enum {attribute} {{ {{}}_zero, {{}}_other = {value} }} {{}}"), 4, WHOLE);
        Type { kind: Kind::Enum, ..ty }
    }

    /// A function pointer, or a scalar with less than its usual alignment.
    fn alias(&mut self) -> Type {
        match self.rng.u8(..3) {
            0 => Type { is_packed: true, ..self.named("long long {} __attribute__((aligned(4)))", 8, WHOLE) },
            1 => Type { is_packed: true, ..self.named("double {} __attribute__((aligned(2)))", 8, WHOLE) },
            _ => self.named("int (*{})(const char *, ...)", 8, WHOLE),
        }
    }

    /// Most are near the size at which a convention stops using registers.
    fn record(&mut self) -> Type {
        let (is_arm, is_apple) = (is_arm(self.target), self.target == Target::Aarch64Apple);
        let budget: usize = *self.rng.choice(&[3, 7, 8, 12, 16, 16, 16, 16, 24, 40, 64, 200, 1500]).unwrap();
        let (is_union, has_bits, likes_floats) =
            (self.is_odd(4), self.is_odd(3) && !self.has_vectorcall, self.rng.u8(..3) == 0);
        // gcc 12 aligns an argument to its bit-fields' types even if it is packed.
        let is_disputed = |text: &str| {
            is_arm && text.split(';').any(|field| field.contains("__int128") && field.contains(':'))
        };
        let asks_for_microsoft = self.is_odd(12) && self.target == Target::X86_64Linux;
        let is_microsoft = asks_for_microsoft || self.target.is_windows();
        let (mut body, mut record) = (String::new(), self.named("", 0, ""));
        for field in 0..if self.is_odd(30) && !self.has_vectorcall { 0 } else { self.rng.usize(1..7) } {
            let left = if is_union { budget } else { budget.saturating_sub(record.weight) };
            if left == 0 {
                break;
            }
            let (member, weight) = if has_bits && self.rng.bool() {
                self.bit_field(field, is_union, &mut record)
            } else {
                self.field(field, left, likes_floats, &mut record)
            };
            let attribute = match () {
                () if self.is_odd(25) && !is_disputed(&member) => " __attribute__((packed))".into(),
                () if !(is_microsoft || is_apple && member.contains(':')) && self.is_odd(25) => {
                    format!(" __attribute__((aligned({})))", 1 << self.rng.u8(..6))
                }
                () => String::new(),
            };
            // An anonymous member keeps its fields' names.
            let is_anonymous = member.contains(&format!(" f{field}")) && self.is_odd(15);
            write!(
                body,
                " {}",
                if is_anonymous {
                    format!(
                        "{} {{ {member}{attribute}; }};",
                        if member.contains(':') { "struct" } else { "union" }
                    )
                } else {
                    format!("{member}{attribute};")
                }
            )
            .unwrap();
            record.weight = if is_union { record.weight.max(weight) } else { record.weight + weight };
        }
        if !is_union && !record.mask.is_empty() && self.is_odd(15) && !self.has_vectorcall {
            let element = self.pick_number(16);
            record.is_flexible = record.weight <= 16 || self.rng.bool();
            write!(
                body,
                " {} rest[{}];",
                self.types[element].name,
                if record.is_flexible { "" } else { "0" }
            )
            .unwrap();
            record.layout += "FIELD(rest); ";
        }

        let mut head = if is_union { "union" } else { "struct" }.to_owned();
        for (odds, attribute) in [(8, "packed".into()), (10, format!("aligned({})", 1 << self.rng.u8(..7)))] {
            if self.is_odd(odds) && !is_disputed(&body) {
                write!(head, " __attribute__(({attribute}))").unwrap();
            }
        }
        head += if asks_for_microsoft { " __attribute__((ms_struct))" } else { "" };
        let definition = self.named(&format!("{head} {{ {body} }} {{}}"), 0, "").definition;
        let pack = (self.is_odd(8) && !is_disputed(&body)).then(|| 1 << self.rng.u8(..4));
        record.definition = pack.map_or(definition.clone(), |pack| {
            format!("#pragma pack(push, {pack})\n{definition}#pragma pack(pop)\n")
        });
        record.is_packed |= pack.is_some() || record.definition.contains("packed");
        record.ffi.0 = "0, 0, FFI_TYPE(STRUCT)".into();
        record
    }

    /// Gives the member's declaration and weight, and adds the rest to `record`.
    fn field(
        &mut self,
        number: usize,
        left: usize,
        likes_floats: bool,
        record: &mut Type,
    ) -> (String, usize) {
        let may_be_mid_word = number > 0 && record.weight < 12;
        let is_shunned = |ty: &Type| {
            ty.is_flexible
                || (likes_floats && left >= 4 && ty.is_integer())
                || (may_be_mid_word && ty.has_complex_half)
        };
        let index = self.pick(|ty| ty.weight <= left && !is_shunned(ty));
        let ty = &self.types[index];
        record.is_packed |= ty.is_packed;
        record.has_complex_half |= ty.has_complex_half;
        let len = if (self.rng.u8(..4) == 0 && !ty.is_packed) || left > 100 {
            self.rng.usize(1..=left / ty.weight.max(1))
        } else {
            0
        };
        write!(record.mask, "MASK_FIELD(f{number}, mask{index}, {}); ", len.max(1)).unwrap();
        write!(record.layout, "FIELD(f{number}); ").unwrap();
        record.ffi.1.extend(vec![index; if self.widest_vector.is_none() { len.max(1) } else { 0 }]);
        let suffix = if len == 0 { String::new() } else { format!("[{len}]") };
        (format!("{} f{number}{suffix}", ty.name), ty.weight * len.max(1))
    }

    fn bit_field(&mut self, number: usize, is_union: bool, record: &mut Type) -> (String, usize) {
        let index = self.pick(Type::is_integer);
        let ty = &self.types[index];
        let most = if ty.name == "_Bool" {
            1
        } else if self.rng.bool() {
            8 * ty.weight
        } else {
            8
        };
        let width = self.rng.usize(1..=most);
        // A record needs one field with a name.
        match self.rng.u8(if record.weight == 0 { 2 } else { 0 }..10) {
            0 if !is_union => (format!("{} : 0", ty.name), 0),
            1 => (format!("{} : {width}", ty.name), width.div_ceil(8)),
            _ => {
                write!(record.mask, "v->f{number} = -1; ").unwrap();
                write!(record.layout, "BITS(f{number}); ").unwrap();
                (format!("{} f{number} : {width}", ty.name), width.div_ceil(8))
            }
        }
    }
}
