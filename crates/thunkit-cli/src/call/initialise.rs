//! Turns a [`Literal`] into the bytes of a type, by C's rules for initialisers.

use anyhow::{Context, Result, anyhow, bail, ensure};
use thunkit::{Character, Declarations, Field, Kind, Type, Value};
use thunkit_abi::types::nearest;

use super::literal::{Designator, Item, Literal};
use super::memory::{Buffer, element_of};
use super::number;
use super::space::{self, Symbols};

pub struct Initialiser<'a> {
    pub declarations: Declarations,
    library: &'a dyn Symbols,
}

/// A list's items that are yet to be used, of which the first may have some designators used already.
struct Items<'a> {
    rest: &'a [Item],
    used: usize,
}

impl<'a> Items<'a> {
    fn designator(&self) -> Option<&'a Designator> {
        self.rest.first()?.designators.get(self.used)
    }

    fn advance(&mut self) {
        (self.rest, self.used) = (&self.rest[1..], 0);
    }
}

fn is_character(ty: &Type) -> bool {
    ty.character() != Character::No
}

fn is_aggregate(ty: &Type) -> bool {
    matches!(ty.kind(), Kind::Record(_) | Kind::Array(..) | Kind::Vector(..))
}

/// Text as characters of this type, with no terminator.
fn characters(element: &Type, text: &[u8]) -> Result<Vec<u8>> {
    let wide = || str::from_utf8(text).context("the text is not UTF-8, so it cannot be made wide");
    Ok(match element.size() {
        2 => wide()?.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        4 => wide()?.chars().flat_map(|it| u32::from(it).to_le_bytes()).collect(),
        _ => text.into(),
    })
}

impl<'a> Initialiser<'a> {
    pub fn new(declarations: Declarations, library: &'a dyn Symbols) -> Self {
        Self { declarations, library }
    }

    /// `bytes` are the type's, and are zero.
    pub fn fill(&self, ty: &Type, literal: &Literal, bytes: &mut [u8]) -> Result<()> {
        match (ty.kind(), literal) {
            (Kind::Array(element, _), Literal::Text(text)) if is_character(element) => {
                let text = characters(element, text)?;
                bytes
                    .get_mut(..text.len())
                    .with_context(|| format!("the text is too long for `{ty}`"))?
                    .copy_from_slice(&text);
            }
            (Kind::Array(element, _), Literal::List(items))
                if is_character(element) && lone_text(items).is_some() =>
            {
                self.fill(ty, &items[0].value, bytes)?;
            }
            (
                Kind::Record(_) | Kind::Array(..) | Kind::Vector(..) | Kind::Complex(_),
                Literal::List(items),
            ) => {
                let mut items = Items { rest: items, used: 0 };
                self.fill_parts(ty, &mut items, true, bytes)?;
                ensure!(items.rest.is_empty(), "there are too many values for `{ty}`");
            }
            _ if is_aggregate(ty) => bail!("`{ty}` takes a list in braces, such as {{1, 2}}, or JSON"),
            (Kind::Complex(part), Literal::Word(word)) => {
                for (text, bytes) in
                    number::complex_parts(word).into_iter().zip(bytes.chunks_mut(part.size() as usize))
                {
                    self.fill(part, &Literal::Word(text), bytes)
                        .with_context(|| format!("`{word}` is no `{ty}`"))?;
                }
            }
            _ => self.scalar(ty, literal)?.write(ty, bytes)?,
        }
        Ok(())
    }

    /// Fills an aggregate's parts in turn. Without braces of its own, it takes only as many items as it needs.
    fn fill_parts(&self, ty: &Type, items: &mut Items<'_>, has_braces: bool, bytes: &mut [u8]) -> Result<()> {
        let fields: Vec<_> =
            ty.record().map_or(&[][..], |it| it.fields()).iter().filter(|it| !it.is_padding()).collect();
        let is_union = ty.record().is_some_and(|record| record.is_union());
        let count = ty.elements().map_or(fields.len() as u64, |(_, len)| len);
        let (mut next, mut is_first) = (0, true);
        while !items.rest.is_empty() {
            match items.designator() {
                // It designates something in an enclosing list.
                Some(_) if !has_braces && !is_first => break,
                Some(designator) => {
                    let is_inside_anonymous;
                    (next, is_inside_anonymous) = designate(ty, &fields, designator)?;
                    ensure!(next < count, "`{ty}` has no element {next}");
                    items.used += usize::from(!is_inside_anonymous);
                }
                None if next >= count || (is_union && !is_first) => break,
                None => {}
            }
            match ty.elements() {
                Some((element, _)) => {
                    let bytes = &mut bytes[(next * element.size()) as usize..][..element.size() as usize];
                    self.fill_next(element, items, bytes).with_context(|| format!("element {next}"))?;
                }
                None => self.fill_field(fields[next as usize], items, bytes)?,
            }
            (next, is_first) = (next + 1, false);
        }
        Ok(())
    }

    fn fill_field(&self, field: &Field, items: &mut Items<'_>, record: &mut [u8]) -> Result<()> {
        let name = || format!("field `{}`", field.name.as_deref().unwrap_or("(anonymous)"));
        if field.bits.is_none() {
            return self
                .fill_next(&field.ty, items, &mut record[field.offset as usize..][..field.size() as usize])
                .with_context(name);
        }
        ensure!(items.designator().is_none(), "{} has no parts", name());
        self.scalar(&field.ty, &items.rest[0].value).with_context(name)?.write_field(field, record)?;
        items.advance();
        Ok(())
    }

    fn fill_next(&self, ty: &Type, items: &mut Items<'_>, bytes: &mut [u8]) -> Result<()> {
        let (value, before) = (&items.rest[0].value, items.rest.len());
        let is_whole = match (value, ty.kind()) {
            (Literal::Text(_), Kind::Array(element, _)) if is_character(element) => true,
            (Literal::List(_), _) => true,
            _ => !is_aggregate(ty),
        };
        if items.designator().is_some() || !is_whole {
            self.fill_parts(ty, items, false, bytes)?;
            ensure!(items.rest.len() < before, "`{ty}` has no room for a value; give it `{{}}`");
            return Ok(());
        }
        bytes.fill(0);
        self.fill(ty, value, bytes).map(|()| items.advance())
    }

    /// A value for a type that has no parts.
    fn scalar(&self, ty: &Type, literal: &Literal) -> Result<Value> {
        let word = match (ty.kind(), literal) {
            (Kind::Pointer(pointee), _) => return self.pointer(pointee, literal),
            (_, Literal::List(items)) => match &items[..] {
                [item] if item.designators.is_empty() => return self.scalar(ty, &item.value),
                _ => bail!("`{ty}` takes one value, not a list"),
            },
            (_, Literal::Word(word)) => word.clone(),
            // JSON has no other way to write NaN, or an enumerator.
            (_, Literal::Text(text)) => String::from_utf8_lossy(text).into_owned(),
        };
        if let Kind::Float(format) = ty.kind() {
            return number::real(&word, ty, *format)?.ok_or_else(|| anyhow!("`{word}` is not a number"));
        }
        let one = |word: &str| match (word.trim(), self.declarations.constant(word.trim())) {
            (word @ ("true" | "false"), _) => Some(Value::Bool(word == "true")),
            (_, Some(value)) => Some(Value::Int(value)),
            (word, _) => number::integer(word).map(|(value, _)| value),
        };
        let flags = || {
            word.split('|').try_fold(0, |all, flag| {
                if let Value::Int(flag) = one(flag)? { Some(all | flag) } else { None }
            })
        };
        one(&word).or_else(|| flags().map(Value::Int)).ok_or_else(|| {
            let enumerators =
                if let Kind::Enum { enumerators, .. } = ty.kind() { &enumerators[..] } else { &[] };
            match nearest(&word, enumerators.iter().map(|it| &*it.name)) {
                Some(near) => anyhow!("`{word}` is not an integer; did you mean `{near}`?"),
                None if word.len() > 38
                    && word.trim_start_matches('-').bytes().all(|it| it.is_ascii_digit()) =>
                {
                    anyhow!("{word} does not fit in `{ty}`")
                }
                None => anyhow!("`{word}` is not an integer"),
            }
        })
    }

    fn pointer(&self, pointee: &Type, literal: &Literal) -> Result<Value> {
        // A list's `next` was declared before its own type was complete.
        let pointee = &if let Literal::List(_) = literal {
            self.declarations.complete(pointee)
        } else {
            pointee.clone()
        };
        let has_elements = pointee.is_complete();
        let address = match (literal, pointee.kind()) {
            (Literal::Word(word), _) if word == "NULL" || word == "nullptr" => return Ok(Value::NULL),
            (Literal::Word(word), _) if !has_elements || (is_character(pointee) && word == "0") => {
                word.clone()
            }
            // As `--json` prints an address.
            (Literal::Text(text), Kind::Opaque(_) | Kind::Function(_)) => {
                String::from_utf8_lossy(text).into_owned()
            }
            (Literal::List(_), Kind::Opaque(_) | Kind::Function(_)) => {
                bail!("`{pointee}` has no definition, so only NULL or an address can point to one")
            }
            _ => return Ok(self.buffer(pointee, literal, None, false)?.pointer()),
        };
        let size = space::get().target().pointer_size() as usize;
        match (number::integer(&address), pointee.kind()) {
            (Some((Value::Int(address), _)), _)
                if (-1 << (8 * size - 1)..1 << (8 * size)).contains(&address) =>
            {
                Ok(space::pointer(address as u64))
            }
            (None, Kind::Function(_)) => self.library.address(&address).map(space::pointer),
            // These three are variables of type `FILE *`.
            (None, Kind::Opaque(_) | Kind::Void) if ["stdin", "stdout", "stderr"].contains(&&*address) => {
                let mut stream = vec![0; size];
                space::get().read(self.library.address(&address)?, &mut stream).map(|()| Value::Bytes(stream))
            }
            _ => bail!(
                "`{address}` is not NULL or an address, and `{pointee}` has no definition to make a value from"
            ),
        }
    }

    /// What a pointer is to lead to, with at least `least` elements. `is_array`: a list is never one struct.
    pub fn buffer(
        &self,
        pointee: &Type,
        literal: &Literal,
        least: Option<u64>,
        is_array: bool,
    ) -> Result<Buffer> {
        let element = element_of(pointee);
        ensure!(
            element.is_complete(),
            "`{pointee}` has no definition, so only NULL or an address can point to one"
        );
        let text = match literal {
            Literal::Text(text) => Some(text),
            Literal::List(items) => lone_text(items),
            Literal::Word(_) => None,
        };
        if let Some(text) = text.filter(|_| is_character(&element)) {
            let text = characters(&element, text)?;
            let len = text.len() as u64 / element.size();
            // A buffer that the text fills exactly has no terminator, as in C.
            return Buffer::with(&element, least.filter(|&least| least >= len).unwrap_or(len + 1), &text);
        }
        let attempt = |len: u64, literal: &Literal| {
            let ty = element.clone().array(len.max(least.unwrap_or(0)))?;
            let buffer = Buffer::new(&element, ty.elements().map_or(0, |(_, len)| len))?;
            // SAFETY: the buffer is new, and has the array's size.
            self.fill(&ty, literal, unsafe {
                std::slice::from_raw_parts_mut(buffer.address().cast(), ty.size() as usize)
            })?;
            Ok(buffer)
        };
        let single = || attempt(1, &Literal::List(vec![literal.clone().into()]));
        match literal {
            Literal::List(items) if is_array || !is_aggregate(&element) => {
                attempt(length(&element, items), literal)
            }
            Literal::List(items) => single().or_else(|error: anyhow::Error| {
                let are_lists = items.iter().all(|item| {
                    matches!(item.value, Literal::List(_))
                        && !matches!(item.designators[..], [Designator::Field(_), ..])
                });
                if are_lists { attempt(length(&element, items), literal) } else { Err(error) }
            }),
            _ => single(),
        }
    }
}

/// The text of `{"text"}`.
fn lone_text(items: &[Item]) -> Option<&Vec<u8>> {
    if let [Item { designators, value: Literal::Text(text) }] = items {
        designators.is_empty().then_some(text)
    } else {
        None
    }
}

/// How many elements a list is for. An aggregate without braces counts one for each of its scalars.
fn length(element: &Type, items: &[Item]) -> u64 {
    fn scalars(ty: &Type) -> u64 {
        match (ty.record(), ty.elements().filter(|_| is_aggregate(ty))) {
            (Some(record), _) => {
                let fields = record.fields().iter().filter(|field| !field.is_padding());
                fields
                    .take(if record.is_union() { 1 } else { usize::MAX })
                    .map(|field| scalars(&field.ty))
                    .fold(0, u64::saturating_add)
            }
            (_, Some((element, len))) => scalars(element).saturating_mul(len),
            _ => 1,
        }
    }
    if items.iter().all(|item| item.designators.is_empty() && matches!(item.value, Literal::Word(_))) {
        return (items.len() as u64).div_ceil(scalars(element).max(1));
    }
    let after = |end: u64, item: &Item| {
        if let Some(&Designator::Index(index)) = item.designators.first() { index } else { end }
            .saturating_add(1)
    };
    items.iter().scan(0, |end, item| Some((*end = after(*end, item), *end).1)).max().unwrap_or(0)
}

/// The index of the part that a designator names, and whether that is an anonymous member which holds it.
fn designate(ty: &Type, fields: &[&Field], designator: &Designator) -> Result<(u64, bool)> {
    let name = match (designator, ty.kind()) {
        (&Designator::Index(index), _) if ty.elements().is_some() => return Ok((index, false)),
        (Designator::Field(name), Kind::Complex(_)) if name == "re" || name == "im" => {
            return Ok(((name == "im").into(), false));
        }
        (Designator::Field(name), _) => name,
        (Designator::Index(_), _) => bail!("`{ty}` is no array"),
    };
    let holds = |field: &&Field| match &field.name {
        Some(own) => **own == **name,
        None => field.ty.record().is_some_and(|inner| inner.find(name).is_some()),
    };
    let index = fields.iter().position(holds).ok_or_else(|| {
        let names = ty
            .record()
            .map(|record| record.named_fields())
            .unwrap_or_default()
            .into_iter()
            .filter_map(|field| field.name);
        anyhow!(
            "`{ty}` has no field `{name}`{}",
            nearest(name, names).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
        )
    })?;
    Ok((index as u64, fields[index].name.is_none()))
}
