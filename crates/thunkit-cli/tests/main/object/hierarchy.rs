//! Writes random class hierarchies as C++. The compiler and thunkit read the same text.

use std::fmt::Write;

use fastrand::Rng;

/// The types of `probes.h`, as thunkit is told of them.
const TYPES: &str =
    "struct Pair { int a; float b; }; struct Floats { double x, y; }; struct Big { long long a, b, c; };
struct Tracked { const Tracked *self; int value; Tracked(const Tracked &); ~Tracked(); };
struct Small { int value; ~Small(); };\n";

const PASSED: [&str; 11] = [
    "int",
    "char",
    "long long",
    "double",
    "float",
    "const char *",
    "Pair",
    "Floats",
    "Big",
    "Tracked",
    "Small",
];
const FIELDS: [(&str, &str); 7] = [
    ("char", ""),
    ("short", ""),
    ("int", ""),
    ("double", ""),
    ("char", "[3]"),
    ("Pair", ""),
    ("long double", ""),
];

/// What any class of a hierarchy may declare. The first returns a pointer to the class that does.
struct Method {
    name: &'static str,
    result: &'static str,
    parameters: Vec<&'static str>,
    qualifier: &'static str,
}

#[derive(Default)]
struct Class {
    /// The classes on the way to each part, this one first.
    parts: Vec<Vec<usize>>,
    methods: Vec<usize>,
    has_virtual_destructor: bool,
    is_dynamic: bool,
    is_empty: bool,
}

impl Class {
    fn kinds(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|path| path[path.len() - 1])
    }

    fn count(&self, kind: usize) -> usize {
        self.kinds().filter(|&it| it == kind).count()
    }
}

struct Hierarchy<'a> {
    rng: &'a mut Rng,
    is_microsoft: bool,
    methods: Vec<Method>,
    classes: Vec<Class>,
    text: String,
    /// For each class, the end of its `Kind`.
    lists: Vec<String>,
}

impl Hierarchy<'_> {
    fn add_methods(&mut self) {
        self.methods.push(Method { name: "self", result: "", parameters: vec![], qualifier: "" });
        while self.methods.len() < 8 {
            let (most, rng) = (if self.rng.u8(..5) == 0 { 10 } else { 3 }, &mut *self.rng);
            let method = Method {
                name: ["f", "g", "h"][rng.usize(..3)],
                result: PASSED.get(rng.usize(..PASSED.len() + 2)).unwrap_or(&"void"),
                parameters: (0..rng.usize(..most)).map(|_| PASSED[rng.usize(..PASSED.len())]).collect(),
                qualifier: if rng.u8(..3) == 0 { " const" } else { "" },
            };
            let key = |it: &Method| (it.name, it.parameters.clone(), it.qualifier);
            if self.methods.iter().all(|other| key(other) != key(&method)) {
                self.methods.push(method);
            }
        }
    }

    /// Gives the class so far, and its direct bases.
    fn choose_bases(&mut self) -> (Class, Vec<usize>) {
        let (own, mut bases) = (self.classes.len(), Vec::<usize>::new());
        let mut class = Class { parts: vec![vec![own]], is_empty: true, ..Class::default() };
        for _ in 0..if own < 2 { 0 } else { self.rng.usize(..5) } {
            let index = self.rng.usize(..own);
            let base = &self.classes[index];
            let is_unreachable = class.count(index) > 0 || bases.iter().any(|&other| base.count(other) > 0);
            let mut empty = class.kinds().skip(1).chain(base.kinds()).filter(|&it| self.classes[it].is_empty);
            if !is_unreachable && empty.nth(1).is_none() && class.parts.len() + base.parts.len() < 24 {
                drop(empty);
                class.parts.extend(base.parts.iter().map(|path| [&[own], &path[..]].concat()));
                class.has_virtual_destructor |= base.has_virtual_destructor;
                (class.is_dynamic, class.is_empty) =
                    (class.is_dynamic | base.is_dynamic, class.is_empty & base.is_empty);
                bases.push(index);
            }
        }
        (class, bases)
    }

    /// Gives the method's declaration and its probe.
    fn declare(&mut self, class: &Class, index: usize) -> (String, String) {
        let (own, Method { name, parameters, qualifier, result }) =
            (self.classes.len(), &self.methods[index]);
        let (id, result) =
            (10 * own + index, if index == 0 { format!("K{own} *") } else { (*result).into() });
        let is_inherited = class.kinds().skip(1).any(|kind| self.classes[kind].methods.contains(&index));
        let keyword = if is_inherited && self.rng.bool() { "" } else { "virtual " };
        let each = |item: &dyn Fn(usize, &str) -> String| -> String {
            parameters.iter().enumerate().map(|(number, ty)| item(number, ty)).collect()
        };
        let (named, passed) = (each(&|n, ty| format!(", {ty} a{n}")), each(&|n, _| format!(", a{n}")));
        let (indexes, types) = (each(&|n, _| format!(", {n}")), each(&|_, ty| format!(", {ty}")));
        let [named, indexes, list] = [&named, &indexes, &types].map(|text| text.trim_start_matches(", "));
        (
            format!(
                "{keyword}{result} {name}({named}){qualifier} {{ return answer<{result}>({id}, this{passed}); }}"
            ),
            format!(
                "Shape<Indexes<{indexes}>, {result}{types}>::probe<K{own}, {id}, {result} (K{own}::*)({list}){qualifier}, \
                 &K{own}::{name}>(\"{name}({list}){qualifier}\"),\n"
            ),
        )
    }

    fn add_class(&mut self) {
        let (own, (mut class, bases)) = (self.classes.len(), self.choose_bases());
        let (mut members, mut fields, mut probes) = (Vec::new(), String::new(), String::new());
        for number in 0..self.rng.usize(..4) {
            // Microsoft's `long double` is not MinGW's.
            let (ty, suffix) = FIELDS[self.rng.usize(..FIELDS.len() - usize::from(self.is_microsoft))];
            let access = if self.rng.u8(..8) == 0 { ["private: ", " public:"] } else { ["", ""] };
            members.push(format!("{}{ty} m{number}{suffix};{}", access[0], access[1]));
            write!(fields, "{{\"m{number}\", __builtin_offsetof(K{own}, m{number})}}, ").unwrap();
            class.is_empty = false;
        }
        let may_be_dynamic = class.is_dynamic || self.rng.u8(..4) != 0;
        for _ in 0..if may_be_dynamic { self.rng.usize(..7) } else { 0 } {
            let index = self.rng.usize(..10) % 8;
            let is_ambiguous = |kind: usize| self.classes[kind].methods.contains(&0) && class.count(kind) > 1;
            if !class.methods.contains(&index) && (index != 0 || !class.kinds().skip(1).any(is_ambiguous)) {
                let (declaration, probe) = self.declare(&class, index);
                members.push(declaration);
                probes += &probe;
                class.methods.push(index);
            }
        }
        let destructor = format!("~K{own}() {{ destroyed = 11 * destroyed + {}; }}", own + 1);
        match self.rng.u8(..10) {
            0..4 if may_be_dynamic => {
                members.push(format!("virtual {destructor}"));
                class.has_virtual_destructor = true;
            }
            4 => members.push(destructor),
            5 => members.push(format!("K{own}() {{}}")),
            6 => members.push(format!("void {}(void *, void *);", ["f", "g", "h"][self.rng.usize(..3)])),
            _ => {}
        }
        class.is_dynamic |= class.has_virtual_destructor || !class.methods.is_empty();
        class.is_empty &= !class.is_dynamic;
        self.rng.shuffle(&mut members);
        let bases: String = bases.iter().map(|base| format!(", public K{base}")).collect();
        let (keyword, access) = if self.rng.bool() { ("class", " public:") } else { ("struct", "") };
        writeln!(
            self.text,
            "{keyword} K{own}{} {{{access}\n  {}\n}};",
            bases.replacen(',', " :", 1),
            members.join("\n  ")
        )
        .unwrap();

        let part = |path: &Vec<usize>| {
            let names: Vec<_> = path.iter().map(|kind| format!("K{kind}")).collect();
            let casts: String = names.iter().rev().map(|name| format!("({name} *)")).collect();
            format!(
                "{{\"{}\", {}, [](void *p) -> void * {{ return {casts}p; }}}},\n",
                names.join("/"),
                path[path.len() - 1]
            )
        };
        self.lists.push(format!(
            "{{{}}}, {{{fields}}}, {{{probes}}}",
            class.parts.iter().map(part).collect::<String>()
        ));
        self.classes.push(class);
    }

    fn kind(&self, own: usize) -> String {
        let class = &self.classes[own];
        let cast =
            |to| if class.count(to) > 1 { "nullptr, ".into() } else { format!("cast<K{own}, K{to}>, ") };
        let typed = match class.is_dynamic {
            true => format!(
                "type_of<K{own}>, cast<K{own}, void>, {{{}}}",
                (0..self.classes.len()).map(cast).collect::<String>()
            ),
            false => "nullptr, nullptr, {}".into(),
        };
        format!(
            "{{\"K{own}\", sizeof(K{own}), alignof(K{own}), create<K{own}>, remove<K{own}>, {}, {typed},\n{}}},\n",
            class.has_virtual_destructor, self.lists[own]
        )
    }
}

/// A source file with the test `hierarchies`.
pub fn source(seed: u64, count: usize, is_microsoft: bool) -> String {
    let (rng, mut source) = (&mut Rng::with_seed(seed), String::from("#include \"probes.h\"\n"));
    for number in 0..count {
        let mut it = Hierarchy {
            rng,
            is_microsoft,
            methods: vec![],
            classes: vec![],
            text: String::new(),
            lists: vec![],
        };
        it.add_methods();
        let len = it.rng.usize(5..=8);
        (0..len).for_each(|_| it.add_class());
        let (text, kinds) = (
            format!("namespace h{number} {{\n{}}}", it.text),
            (0..len).map(|own| it.kind(own)).collect::<String>(),
        );
        writeln!(source, "{text}\nnamespace h{number} {{ void run() {{\nconst Kind kinds[] = {{\n{kinds}}};")
            .unwrap();
        writeln!(source, "check(R\"({TYPES}{text})\", kinds, {len});\n}} }}").unwrap();
    }
    let runs: String = (0..count).map(|number| format!("h{number}::run(); ")).collect();
    source + &format!("extern \"C\" void test_hierarchies() {{ {runs}}}\n")
}
