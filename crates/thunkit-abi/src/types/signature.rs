//! [`Signature`]: a function's types and convention.

use std::sync::Arc;

use super::{Basic, Float, Kind, RecordBuilder, Target, Type, TypeError, ensure};
use crate::{Convention, Direction, MAX_ARGUMENTS, MAX_VALUE_BYTES, Plan, Role, Shape};

/// A function's result, parameters and calling convention, on a target.
#[derive(Clone, Debug)]
pub struct Signature {
    target: Target,
    convention: Convention,
    result: Type,
    parameters: Arc<Vec<Parameter>>,
    /// How many parameters precede the `...`, if there is one.
    named: Option<usize>,
    name: Option<Arc<str>>,
    symbol: Option<Arc<str>>,
    decorated: Option<Arc<str>>,
}

/// A parameter of a [`Signature`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: Option<Box<str>>,
    /// Its type. One that was declared as an array or a function is a pointer.
    pub ty: Type,
    /// Which way the data behind a pointer goes.
    pub flow: Flow,
    /// The flow was spelt out, which tells `[in]` from nothing.
    pub is_flow_declared: bool,
    /// Its length, if it was declared as an array.
    pub length: Option<Length>,
    /// How its value is passed. Any mode but the plain one makes [`Self::ty`] a pointer or a wide pointer.
    pub mode: Mode,
    /// The mode was spelt out, as `[value]` is for Fortran.
    pub(crate) is_mode_declared: bool,
    /// The type of the value that a wide pointer leads to.
    delayed: Option<Type>,
}

/// A way to pass a parameter. An adapter converts one to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The callee gets a copy.
    Value,
    /// `[reference]`: it gets the address.
    Reference,
    /// `[copy]`: it gets the address of a private copy, which is written back when it returns.
    Copy,
    /// `[name]`: it gets a wide pointer that evaluates the argument at each call, and returns its address.
    Name,
    /// `[need]`: the same, but the argument is evaluated at most once.
    Need,
}

impl Mode {
    /// Every mode, with its word in a declaration.
    pub const ALL: [(Self, &str); 5] = [
        (Self::Value, "value"),
        (Self::Reference, "reference"),
        (Self::Copy, "copy"),
        (Self::Name, "name"),
        (Self::Need, "need"),
    ];
}

impl std::fmt::Display for Mode {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(Self::ALL[*self as usize].1)
    }
}

/// Which way the data behind a pointer goes: `[in]`, `[out]` or `[in, out]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The callee reads it, or nothing was said.
    In,
    /// The callee writes it.
    Out,
    /// Both.
    InOut,
}

/// The length of a parameter that was declared as an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Length {
    /// None was given, or one that thunkit cannot work out.
    Unknown,
    /// A constant.
    Fixed(u64),
    /// The product of the parameters with these names.
    Product(Vec<Box<str>>),
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Self {
        Self {
            name: None,
            ty,
            flow: Flow::In,
            is_flow_declared: false,
            length: None,
            mode: Mode::Value,
            is_mode_declared: false,
            delayed: None,
        }
    }
}

impl From<(&str, Type)> for Parameter {
    fn from((name, ty): (&str, Type)) -> Self {
        Self { name: Some(name.into()), ..ty.into() }
    }
}

impl Parameter {
    /// Makes the changes that C makes to a parameter's type.
    fn adjust(&mut self, target: Target) -> Result<(), TypeError> {
        self.ty = match self.ty.kind() {
            Kind::Array(element, len) => {
                self.length = Some(len.map_or(Length::Unknown, Length::Fixed));
                let element = Type::clone(element);
                if self.ty.is_const() { element.constant() } else { element }.pointer(target)?
            }
            Kind::Function(_) => self.ty.clone().pointer(target)?,
            // System V's is an array of one struct.
            Kind::VaList(Convention::SysV64) => self.ty.clone().pointer(target)?.named("va_list"),
            Kind::Record(record) if record.is_transparent && !record.fields().is_empty() => {
                record.fields()[0].ty.clone()
            }
            _ => return Ok(()),
        };
        Ok(())
    }

    /// This parameter, which has no mode yet, with one.
    ///
    /// By reference or by copy, a pointer or an array is the address itself, and any other type gets one.
    pub fn with_mode(mut self, mode: Mode, target: Target) -> Result<Self, TypeError> {
        ensure!(self.mode == Mode::Value, "a parameter cannot be passed both by {} and by {mode}", self.mode);
        self.adjust(target)?;
        ensure!(!matches!(self.ty.kind(), Kind::Void), "a parameter cannot be `void`");
        match mode {
            Mode::Reference | Mode::Copy if self.ty.pointee().is_none() => {
                self.ty = self.ty.pointer(target)?
            }
            Mode::Name | Mode::Need => {
                ensure!(
                    self.length.is_none(),
                    "an array cannot be passed by {mode}; pass a pointer to it so"
                );
                let word = target.basic(Basic::Void).pointer(target)?;
                let wide = RecordBuilder::structure(target)
                    .field("code", word.clone())
                    .field("environment", word)
                    .build()?;
                self.delayed = Some(std::mem::replace(&mut self.ty, wide.named("thunkit_wide")));
            }
            _ => {}
        }
        Ok(Self { mode, is_mode_declared: true, ..self })
    }

    /// Its declaration, with its mode.
    pub(crate) fn declare(&self) -> String {
        let mode = if self.mode == Mode::Value { String::new() } else { format!("[{}] ", self.mode) };
        mode + &self.delayed.as_ref().unwrap_or(&self.ty).declare(self.name.as_deref().unwrap_or(""))
    }

    /// The type of the value that it stands for, whatever its mode.
    pub fn value_type(&self) -> &Type {
        self.delayed.as_ref().or(self.ty.pointee().filter(|_| self.mode != Mode::Value)).unwrap_or(&self.ty)
    }

    /// How errors speak of the parameter at this index.
    #[doc(hidden)]
    pub fn describe(&self, index: usize) -> String {
        format!("parameter {} (`{}`)", index + 1, self.declare())
    }
}

impl Signature {
    /// A signature with the target's usual convention.
    ///
    /// A parameter is a [`Type`] or a `(name, type)` pair.
    pub fn new<P: Into<Parameter>>(
        target: Target,
        result: Type,
        parameters: impl IntoIterator<Item = P>,
    ) -> Result<Self, TypeError> {
        let mut parameters: Vec<_> = parameters.into_iter().map(Into::into).collect();
        parameters.iter_mut().try_for_each(|parameter| parameter.adjust(target))?;
        for ty in parameters.iter().map(|parameter| &parameter.ty).chain([&result]) {
            let is_foreign = ty.pointee().is_some() && ty.size() != target.pointer_size();
            ensure!(!is_foreign, "`{ty}` was made for a target other than {target}");
        }
        ensure!(parameters.len() <= MAX_ARGUMENTS, "a function has more than {MAX_ARGUMENTS} parameters");
        ensure!(
            !matches!(result.kind(), Kind::Array(..) | Kind::Function(_)),
            "a function cannot return `{result}`"
        );
        Ok(Self {
            target,
            convention: target.conventions()[0],
            result,
            parameters: parameters.into(),
            named: None,
            name: None,
            symbol: None,
            decorated: None,
        })
    }

    /// This signature with a plain value in place of each parameter that has a mode. An array, an `[out]`
    /// parameter and a type with no size keep their address, as a plain pointer.
    pub fn by_value(&self) -> Self {
        let plain = |parameter: &Parameter| {
            let is_address = parameter.length.is_some()
                || parameter.flow != Flow::In
                || !parameter.value_type().is_complete();
            let ty = if is_address && parameter.delayed.is_none() {
                &parameter.ty
            } else {
                parameter.value_type()
            };
            let is_mode_declared = parameter.is_mode_declared && parameter.mode == Mode::Value;
            Parameter {
                ty: ty.clone(),
                mode: Mode::Value,
                is_mode_declared,
                delayed: None,
                ..parameter.clone()
            }
        };
        Self { parameters: Arc::new(self.parameters.iter().map(plain).collect()), ..self.clone() }
    }

    /// This signature with `...` after its parameters.
    pub fn variadic(self) -> Self {
        Self { named: self.named.or(Some(self.parameters.len())), ..self }
    }

    /// This signature under another of its target's conventions.
    pub fn with_convention(mut self, convention: Convention) -> Result<Self, TypeError> {
        let missing = || TypeError(format!("{} has no convention `{}`", self.target, convention.names()[0]));
        self.convention = self.target.convention(convention).ok_or_else(missing)?;
        self.decorate();
        Ok(self)
    }

    /// This signature for the function `name`, whose symbol is `symbol` if `__asm__` renames it.
    pub fn with_name(mut self, name: impl Into<Arc<str>>, symbol: Option<Arc<str>>) -> Self {
        (self.name, self.symbol) = (Some(name.into()), symbol);
        self.decorate();
        self
    }

    /// The signature of one call of a variadic function, with arguments of these types for the `...`.
    ///
    /// C promotes a `float` there to `double`, and a small integer to `int`, so those are errors.
    pub fn with_variadic_arguments(&self, types: impl IntoIterator<Item = Type>) -> Result<Self, TypeError> {
        ensure!(self.is_variadic(), "`{self}` is not variadic");
        let mut parameters = self.named_parameters().to_vec();
        for ty in types {
            let mut parameter = Parameter::from(ty);
            parameter.adjust(self.target)?;
            if let Some(promoted) = self.promoted(&parameter.ty) {
                let described = parameter.describe(parameters.len());
                return Err(TypeError(format!(
                    "{described} is variadic, so C passes it as `{promoted}`; use that type"
                )));
            }
            parameters.push(parameter);
        }
        Ok(Self { parameters: parameters.into(), ..self.clone() })
    }

    /// The type that C passes for a variadic argument of this one, if it is another.
    pub fn promoted(&self, ty: &Type) -> Option<Type> {
        match ty.kind() {
            Kind::Float(Float::Single) => Some(self.target.basic(Basic::Double)),
            Kind::Float(Float::Half) if self.target == Target::Aarch64Apple => {
                Some(self.target.basic(Basic::Double))
            }
            _ => (ty.is_integer() && ty.size() < 4).then(|| self.target.basic(Basic::Int)),
        }
    }

    /// The target.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The calling convention.
    pub fn convention(&self) -> Convention {
        self.convention
    }

    /// The result's type.
    #[inline]
    pub fn result(&self) -> &Type {
        &self.result
    }

    /// The parameters, with those of [`Self::with_variadic_arguments`] last.
    #[inline]
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The parameters that precede any `...`.
    pub fn named_parameters(&self) -> &[Parameter] {
        &self.parameters[..self.named.unwrap_or(self.parameters.len())]
    }

    /// Whether it ends with `...`.
    #[inline]
    pub fn is_variadic(&self) -> bool {
        self.named.is_some()
    }

    /// The function's name, if it came from a declaration.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The name of the function's symbol in a library.
    pub fn symbol(&self) -> Option<&str> {
        self.symbol.as_deref().or(self.decorated.as_deref()).or(self.name())
    }

    /// Some conventions add the bytes of the parameters to a function's name.
    fn decorate(&mut self) {
        let word = self.target.pointer_size();
        let bytes = || self.parameters.iter().map(|it| it.ty.size().next_multiple_of(word)).sum::<u64>();
        let marks = match self.convention {
            Convention::Vectorcall => Some(("", "@@")),
            Convention::Win32Stdcall => Some(("_", "@")),
            Convention::Win32Fastcall => Some(("@", "@")),
            _ => None,
        };
        self.decorated = self
            .name()
            .zip(marks)
            .map(|(name, (before, after))| format!("{before}{name}{after}{}", bytes()).into());
    }

    /// Replaces the types for which `replace` has another.
    pub(crate) fn replace_types<E>(
        &mut self,
        replace: impl Fn(&Type) -> Result<Option<Type>, E>,
    ) -> Result<(), E> {
        if let Some(ty) = replace(&self.result)? {
            self.result = ty;
        }
        for index in 0..self.parameters.len() {
            if let Some(ty) = replace(&self.parameters[index].ty)? {
                Arc::make_mut(&mut self.parameters)[index].ty = ty;
            }
        }
        self.decorate();
        Ok(())
    }

    /// The plan of a call or of a callback, if the signature's types can be passed.
    #[doc(hidden)]
    pub fn plan(&self, direction: Direction) -> Result<Plan<Vec<Shape>>, TypeError> {
        self.plan_under(self.convention, direction)
    }

    pub(crate) fn plan_under(
        &self,
        convention: Convention,
        direction: Direction,
    ) -> Result<Plan<Vec<Shape>>, TypeError> {
        let (result, named) = (&self.result, self.named_parameters().len());
        ensure!(
            result.is_complete() || matches!(result.kind(), Kind::Void),
            "the result's type `{result}` is not defined"
        );
        for ty in self.parameters.iter().map(|parameter| &parameter.ty).chain([result]) {
            ensure!(
                ty.size() == 0 || !ty.holds_nothing(),
                "`{ty}` is nothing but padding, and compilers disagree on how to pass that"
            );
        }
        ensure!(
            !self.is_variadic() || convention != Convention::Vectorcall,
            "a `__vectorcall` function cannot be variadic"
        );
        let mut types = self.parameters.iter().map(|parameter| &parameter.ty).chain([result]);
        if let Some(ty) = types.find(|ty| convention == Convention::Vectorcall && has_gnu_float(ty)) {
            return Err(TypeError(format!("`__vectorcall` has no rule for the float in `{ty}`")));
        }
        if self.target.is_i386() {
            self.check_for_i386(convention)?;
        }
        // There a variadic function has even its named vectors on the stack.
        let named = if self.target.is_i386() && self.is_variadic() { 0 } else { named };
        let mut arguments = Vec::with_capacity(self.parameters.len() + 1);
        for (index, parameter) in self.parameters.iter().enumerate() {
            ensure!(parameter.ty.is_complete(), "{} has a type with no size", parameter.describe(index));
            arguments.push(
                convention.shape(&parameter.ty, if index < named { Role::Named } else { Role::Variadic }),
            );
        }
        if direction == Direction::Callback && self.is_variadic() {
            arguments.push(Shape::ELLIPSIS);
        }
        let plan = Plan { convention, result: convention.shape(result, Role::Result), arguments };
        ensure!(
            plan.borrowed().is_within_limits(),
            "the arguments and the result take more than {MAX_VALUE_BYTES} bytes, or are too many"
        );
        Ok(plan)
    }
}

impl Signature {
    fn check_for_i386(&self, convention: Convention) -> Result<(), TypeError> {
        let (name, target) = (convention.names()[0], self.target);
        ensure!(
            !self.is_variadic() || name == "cdecl",
            "a variadic function cannot be `{name}`; compilers make it `cdecl`"
        );
        for ty in self.parameters.iter().map(|parameter| &parameter.ty).chain([&self.result]) {
            let is_vector = matches!(ty.kind(), Kind::Vector(..));
            ensure!(
                !is_vector || ty.size() >= 16,
                "on {target}, thunkit passes no vector of under 16 bytes, such as `{ty}`"
            );
            ensure!(!ty.is_integer() || ty.size() <= 8, "{target} has no `{ty}`");
            ensure!(
                !target.is_windows() || ty.align() <= 8,
                "thunkit does not know how {target} passes `{ty}`, which is aligned to {}",
                ty.align()
            );
        }
        Ok(())
    }
}

/// Whether it holds a float that Microsoft's compiler lacks.
fn has_gnu_float(ty: &Type) -> bool {
    match (ty.kind(), ty.elements()) {
        (Kind::Record(record), _) => record.fields().iter().any(|field| has_gnu_float(&field.ty)),
        (kind, elements) => {
            matches!(kind, Kind::Float(Float::Half | Float::X87 | Float::Quad))
                || elements.is_some_and(|it| has_gnu_float(it.0))
        }
    }
}

impl Plan<Vec<Shape>> {
    /// The plan in the form that makes moves.
    pub fn borrowed(&self) -> Plan<impl ExactSizeIterator<Item = Shape> + Clone> {
        Plan { convention: self.convention, result: self.result, arguments: self.arguments.iter().copied() }
    }
}
