//! [`Signature`]: a function's types and convention.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use super::{Basic, Float, Flow, Kind, Mode, Parameter, Target, Type, TypeError, ensure};
use crate::{Convention, Direction, MAX_ARGUMENTS, MAX_VALUE_BYTES, Plan, Role, Shape};

/// A function's result, parameters and calling convention, on a target. Clones are cheap.
#[derive(Clone)]
pub struct Signature(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    target: Target,
    convention: Convention,
    result: Type,
    parameters: Arc<Vec<Parameter>>,
    /// How many parameters precede the `...`, if there is one.
    named: Option<usize>,
    name: Option<Arc<str>>,
    symbol: Option<Arc<str>>,
    decorated: Option<Arc<str>>,
    notes: Notes,
}

/// What has been worked out from a signature, so that each further thunk of it is made at once.
#[doc(hidden)]
#[derive(Default)]
pub struct Notes {
    /// The engine's plan, by [`Direction`].
    pub plans: [OnceLock<&'static (dyn Any + Sync)>; 2],
    /// How a context is added, first and last, or 0.
    pub contexts: [AtomicUsize; 2],
}

impl RefUnwindSafe for Notes {}
impl UnwindSafe for Notes {}

/// A copy is about to be changed.
impl Clone for Notes {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Signature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Signature({self})")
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
        Ok(Self(Arc::new(Parts {
            target,
            convention: target.conventions()[0],
            result,
            parameters: parameters.into(),
            named: None,
            name: None,
            symbol: None,
            decorated: None,
            notes: Notes::default(),
        })))
    }

    /// The only way to change one, since its notes would no longer hold.
    fn changed(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        let parts = Arc::make_mut(&mut self.0);
        change(parts);
        parts.notes = Notes::default();
        parts.decorate();
        self
    }

    #[doc(hidden)]
    #[inline]
    pub fn notes(&self) -> &Notes {
        &self.0.notes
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
        self.clone().changed(|it| it.parameters = Arc::new(it.parameters.iter().map(plain).collect()))
    }

    /// This signature with `...` after its parameters.
    pub fn variadic(self) -> Self {
        self.changed(|it| it.named = it.named.or(Some(it.parameters.len())))
    }

    /// This signature under another of its target's conventions.
    pub fn with_convention(self, convention: Convention) -> Result<Self, TypeError> {
        let missing =
            || TypeError(format!("{} has no convention `{}`", self.0.target, convention.names()[0]));
        let convention = self.0.target.convention(convention).ok_or_else(missing)?;
        Ok(self.changed(|it| it.convention = convention))
    }

    /// This signature for the function `name`, whose symbol is `symbol` if `__asm__` renames it.
    pub fn with_name(self, name: impl Into<Arc<str>>, symbol: Option<Arc<str>>) -> Self {
        self.changed(|it| (it.name, it.symbol) = (Some(name.into()), symbol))
    }

    /// The signature of one call of a variadic function, with arguments of these types for the `...`.
    ///
    /// C promotes a `float` there to `double`, and a small integer to `int`, so those are errors.
    pub fn with_variadic_arguments(&self, types: impl IntoIterator<Item = Type>) -> Result<Self, TypeError> {
        ensure!(self.is_variadic(), "`{self}` is not variadic");
        let mut parameters = self.named_parameters().to_vec();
        for ty in types {
            let mut parameter = Parameter::from(ty);
            parameter.adjust(self.0.target)?;
            if let Some(promoted) = self.promoted(&parameter.ty) {
                let described = parameter.describe(parameters.len());
                return Err(TypeError(format!(
                    "{described} is variadic, so C passes it as `{promoted}`; use that type"
                )));
            }
            parameters.push(parameter);
        }
        Ok(self.clone().changed(|it| it.parameters = parameters.into()))
    }

    /// The type that C passes for a variadic argument of this one, if it is another.
    pub fn promoted(&self, ty: &Type) -> Option<Type> {
        match ty.kind() {
            Kind::Float(Float::Single) => Some(self.0.target.basic(Basic::Double)),
            Kind::Float(Float::Half) if self.0.target == Target::Aarch64Apple => {
                Some(self.0.target.basic(Basic::Double))
            }
            _ => (ty.is_integer() && ty.size() < 4).then(|| self.0.target.basic(Basic::Int)),
        }
    }

    /// The target.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// The calling convention.
    pub fn convention(&self) -> Convention {
        self.0.convention
    }

    /// The result's type.
    #[inline]
    pub fn result(&self) -> &Type {
        &self.0.result
    }

    /// The parameters, with those of [`Self::with_variadic_arguments`] last.
    #[inline]
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The parameters that precede any `...`.
    pub fn named_parameters(&self) -> &[Parameter] {
        &self.0.parameters[..self.0.named.unwrap_or(self.0.parameters.len())]
    }

    /// Whether it ends with `...`.
    #[inline]
    pub fn is_variadic(&self) -> bool {
        self.0.named.is_some()
    }

    /// The function's name, if it came from a declaration.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The name of the function's symbol in a library.
    pub fn symbol(&self) -> Option<&str> {
        self.0.symbol.as_deref().or(self.0.decorated.as_deref()).or(self.name())
    }

    /// This signature with the types for which `replace` has another replaced.
    pub(crate) fn with_types<E>(
        mut self,
        replace: impl Fn(&Type) -> Result<Option<Type>, E>,
    ) -> Result<Self, E> {
        let (result, parameters) = (replace(&self.0.result)?, self.0.parameters.iter().enumerate());
        let replaced =
            parameters.filter_map(|(index, it)| replace(&it.ty).map(|ty| Some((index, ty?))).transpose());
        let replaced: Vec<_> = replaced.collect::<Result<_, E>>()?;
        if result.is_some() || !replaced.is_empty() {
            self = self.changed(|parts| {
                result.into_iter().for_each(|ty| parts.result = ty);
                replaced
                    .into_iter()
                    .for_each(|(index, ty)| Arc::make_mut(&mut parts.parameters)[index].ty = ty);
            });
        }
        Ok(self)
    }

    /// The plan of a call or of a callback, if the signature's types can be passed.
    #[doc(hidden)]
    pub fn plan(&self, direction: Direction) -> Result<Plan<Vec<Shape>>, TypeError> {
        self.plan_under(self.0.convention, direction)
    }

    pub(crate) fn plan_under(
        &self,
        convention: Convention,
        direction: Direction,
    ) -> Result<Plan<Vec<Shape>>, TypeError> {
        let (result, named) = (&self.0.result, self.named_parameters().len());
        ensure!(
            result.is_complete() || matches!(result.kind(), Kind::Void),
            "the result's type `{result}` is not defined"
        );
        for ty in self.0.parameters.iter().map(|parameter| &parameter.ty).chain([result]) {
            ensure!(
                ty.size() == 0 || !ty.holds_nothing(),
                "`{ty}` is nothing but padding, and compilers disagree on how to pass that"
            );
        }
        ensure!(
            !self.is_variadic() || convention != Convention::Vectorcall,
            "a `__vectorcall` function cannot be variadic"
        );
        let mut types = self.0.parameters.iter().map(|parameter| &parameter.ty).chain([result]);
        if let Some(ty) = types.find(|ty| convention == Convention::Vectorcall && has_gnu_float(ty)) {
            return Err(TypeError(format!("`__vectorcall` has no rule for the float in `{ty}`")));
        }
        if self.0.target.is_i386() {
            self.check_for_i386(convention)?;
        }
        // There a variadic function has even its named vectors on the stack.
        let named = if self.0.target.is_i386() && self.is_variadic() { 0 } else { named };
        let mut arguments = Vec::with_capacity(self.0.parameters.len() + 1);
        for (index, parameter) in self.0.parameters.iter().enumerate() {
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

    fn check_for_i386(&self, convention: Convention) -> Result<(), TypeError> {
        let (name, target) = (convention.names()[0], self.0.target);
        ensure!(
            !self.is_variadic() || name == "cdecl",
            "a variadic function cannot be `{name}`; compilers make it `cdecl`"
        );
        for ty in self.0.parameters.iter().map(|parameter| &parameter.ty).chain([&self.0.result]) {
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

impl Parts {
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
            .name
            .as_deref()
            .zip(marks)
            .map(|(name, (before, after))| format!("{before}{name}{after}{}", bytes()).into());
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
