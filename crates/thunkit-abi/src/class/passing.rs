//! C++'s own rules for passing values, as changes to a C signature.

use super::Abi;
use crate::types::{Basic, Kind, Parameter, RecordBuilder, Signature, Type, TypeError, ensure};

/// Which of a class's special members are not trivial. The later of two covers the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Special {
    /// None, so it is passed as a C struct.
    None,
    /// Its destructor or its move constructor, though it can be copied as bytes.
    DestructorOrMove,
    /// Its copy constructor, or it has none.
    Copy,
}

impl Type {
    /// Which of its special members are not trivial, or of its elements'.
    pub fn special(&self) -> Special {
        match self.kind() {
            Kind::Record(record) => record.special,
            Kind::Array(element, _) => element.special(),
            _ => Special::None,
        }
    }
}

/// A method as a C function whose first parameter is `this`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// The function's signature.
    pub signature: Signature,
    /// The second parameter is the address for the result, and the function returns that address.
    pub result_follows_this: bool,
    /// For each of the method's parameters, whether the function gets its address.
    pub by_address: Vec<bool>,
}

impl Lowered {
    /// As a C++ compiler makes it.
    ///
    /// An Itanium result that is not trivial becomes a struct that no convention returns in registers, so
    /// its size is not the method's. Only its address has a meaning.
    pub fn native(abi: Abi, method: &Signature) -> Result<Self, TypeError> {
        let (target, result) = (method.target(), method.result());
        if abi == Abi::Microsoft {
            ensure!(target.is_windows(), "Microsoft's C++ ABI is for Windows, and this is {target}");
            // Only a copy constructor keeps a small class out of a register.
            let by_address = |ty: &Type| match ty.special() {
                Special::DestructorOrMove => ![1, 2, 4, 8].contains(&ty.size()),
                special => special == Special::Copy,
            };
            return Self::new(method, result.record().is_some(), result.clone(), by_address);
        }
        let mut result = result.clone();
        if result.special() != Special::None {
            let bytes = target.basic(Basic::Char).array(result.size().max(128))?;
            result =
                RecordBuilder::structure(target).field("bytes", bytes).build()?.named(result.to_string());
        }
        Self::new(method, false, result, |ty| ty.special() != Special::None)
    }

    /// As a C programmer writes it for any platform: whatever is not trivial goes by address.
    pub fn portable(method: &Signature) -> Result<Self, TypeError> {
        let is_special = |ty: &Type| ty.special() != Special::None;
        Self::new(method, is_special(method.result()), method.result().clone(), is_special)
    }

    fn new(
        method: &Signature,
        result_follows_this: bool,
        mut result: Type,
        goes_by_address: impl Fn(&Type) -> bool,
    ) -> Result<Self, TypeError> {
        let target = method.target();
        let mut parameters = vec![Parameter::from(("this", target.basic(Basic::Void).pointer(target)?))];
        if result_follows_this {
            result = result.pointer(target)?;
            parameters.push(("result", result.clone()).into());
        }
        let by_address: Vec<_> = method.parameters().iter().map(|it| goes_by_address(&it.ty)).collect();
        for (mut parameter, &by_address) in method.parameters().iter().cloned().zip(&by_address) {
            if by_address {
                parameter.ty = parameter.ty.pointer(target)?;
            }
            parameters.push(parameter);
        }
        let extra =
            parameters.split_off(parameters.len() - (by_address.len() - method.named_parameters().len()));
        let mut signature =
            Signature::new(target, result, parameters)?.with_convention(method.convention())?;
        if let Some(name) = method.name() {
            signature = signature.with_name(name, None);
        }
        if method.is_variadic() {
            signature = signature.variadic().with_variadic_arguments(extra.into_iter().map(|it| it.ty))?;
        }
        Ok(Self { signature, result_follows_this, by_address })
    }

    /// Whether two forms of one method are the same function.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.result_follows_this, &self.by_address) == (other.result_follows_this, &other.by_address)
    }
}
