//! HDF5's datasets and attributes, and MATLAB's use of them in files of version 7.3.

use std::collections::HashMap;

use hdf5_pure::{AttrValue, Dataset, Datatype, DatatypeByteOrder, File, Group, Object};

use crate::numbers::{Class, Scalar};
use crate::{Error, Kind, MAX_BYTES, MAX_DEPTH, MAX_VARIABLES, Numbers, Result, Values, Variable, mat};

type Attributes = HashMap<String, AttrValue>;

impl From<hdf5_pure::Error> for Error {
    fn from(error: hdf5_pure::Error) -> Self {
        match error {
            hdf5_pure::Error::Format(hdf5_pure::FormatError::InvalidLayoutVersion(1 | 2)) => {
                Error::new("its numbers are stored in a layout of HDF5 1.6.2 or older, which is not read")
            }
            hdf5_pure::Error::Format(hdf5_pure::FormatError::InvalidLayoutVersion(5)) => Error::new(
                "it is compressed in the layout of HDF5 2.0, which is not read; write it without `libver=\"latest\"`",
            ),
            _ => Error::new(format!("it cannot be read as HDF5: {error}")),
        }
    }
}

pub fn read<'a>(bytes: &[u8]) -> Result<Vec<Variable<'a>>> {
    let (file, mut walk) = (File::from_bytes(bytes.to_vec())?, Walk { all: Vec::new(), visits: 0 });
    walk.members(&file.root(), "", 0)?;
    walk.attributes(file.root().attrs()?, "");
    Ok(walk.all)
}

struct Walk<'a> {
    all: Vec<Variable<'a>>,
    /// Links can lead in circles.
    visits: usize,
}

fn numbers(value: &AttrValue) -> Option<Vec<f64>> {
    value.to_f64s().or_else(|| Some(value.to_i64s()?.into_iter().map(|n| n as f64).collect()))
}

fn scalar(datatype: &Datatype) -> Option<Scalar> {
    let (class, order) = match datatype {
        Datatype::FloatingPoint(float) => (Class::Float, float.byte_order()),
        Datatype::FixedPoint(fixed) if u32::from(fixed.layout().bit_precision()) == 8 * datatype.type_size() => {
            (if fixed.layout().signed() { Class::Signed } else { Class::Unsigned }, fixed.byte_order())
        }
        Datatype::Enumeration { base_type, .. } => return scalar(base_type),
        _ => return None,
    };
    let scalar = Scalar::new(class, datatype.type_size() as usize, order == DatatypeByteOrder::BigEndian);
    scalar.filter(|_| order != DatatypeByteOrder::Vax)
}

fn shape(dataset: &Dataset) -> Result<Vec<usize>> {
    Ok(dataset.shape()?.into_iter().map(|length| length as usize).collect())
}

/// The dataset, unless reading it would take more than `most` elements or too much memory.
fn bounded(dataset: &Dataset, most: usize) -> Result<&Dataset> {
    let count = crate::variable::elements(&shape(dataset)?);
    let is_small = count <= most && count.saturating_mul(dataset.element_size()? as usize) <= MAX_BYTES;
    if is_small { Ok(dataset) } else { Err(Error::too_large()) }
}

fn raw(dataset: &Dataset) -> Result<Vec<u8>> {
    Ok(bounded(dataset, usize::MAX)?.read_raw()?)
}

impl Walk<'_> {
    fn members(&mut self, group: &Group, scope: &str, depth: usize) -> Result<()> {
        let datasets = group.iter_datasets()?.map(|(name, dataset)| (name, Object::Dataset(Box::new(dataset))));
        let mut members: Vec<_> =
            datasets.chain(group.iter_groups()?.map(|(name, it)| (name, Object::Group(it)))).collect();
        members.sort_by(|a, b| a.0.cmp(&b.0));
        // MATLAB keeps what cells and objects hold in groups of its own.
        members.retain(|(name, _)| !matches!(&**name, "#refs#" | "#subsystem#"));
        members.into_iter().try_for_each(|(name, object)| self.object(object, (scope, &name), depth + 1))
    }

    fn attributes(&mut self, attributes: Attributes, scope: &str) {
        let mut attributes: Vec<_> = attributes.into_iter().collect();
        attributes.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, value) in attributes {
            let texts = || Some(Variable::texts((scope, &name), value.as_strings()?.to_vec()));
            if let Some(mut variable) = numbers(&value).map(|all| Variable::numbers((scope, &name), all)).or_else(texts)
            {
                variable.is_attribute = true;
                self.all.push(variable);
            }
        }
    }

    fn object(&mut self, object: Object, place: (&str, &str), depth: usize) -> Result<()> {
        self.visits += 1;
        if depth > MAX_DEPTH || self.visits.max(self.all.len()) > MAX_VARIABLES {
            return Err(Error::too_many());
        }
        let attributes = match &object {
            Object::Group(group) => group.attrs()?,
            Object::Dataset(dataset) => dataset.attrs()?,
            _ => return Ok(()),
        };
        let scope = format!("{}{}/", place.0, place.1);
        match (object, attributes.get("MATLAB_class").and_then(AttrValue::as_str)) {
            (Object::Group(group), Some("struct")) => return self.structure(&group, place, depth),
            (Object::Group(_), Some(_)) => {
                let what = if attributes.contains_key("MATLAB_sparse") { "a sparse matrix" } else { mat::OBJECT };
                self.all.push(Variable::other(place, Vec::new(), what));
                return Ok(());
            }
            (Object::Dataset(dataset), Some(class)) => return self.matlab(*dataset, class, &attributes, place, depth),
            (Object::Group(group), None) => self.members(&group, &scope, depth)?,
            (Object::Dataset(dataset), None) => self.dataset(*dataset, &attributes, place)?,
            _ => {}
        }
        self.attributes(attributes, &scope);
        Ok(())
    }

    fn dataset(&mut self, dataset: Dataset, attributes: &Attributes, place: (&str, &str)) -> Result<()> {
        let (shape, datatype) = (shape(&dataset)?, dataset.datatype()?);
        let number = |name: &str| numbers(attributes.get(name)?)?.first().copied();
        // The packing and the mark for missing values of the CF conventions.
        let [scale, offset, missing] = ["scale_factor", "add_offset", "_FillValue"].map(number);
        let variable = match (scalar(&datatype), datatype) {
            (Some(scalar), _) => Variable::new(place, shape, Kind::Numbers, move || {
                if scale.or(offset).or(missing).is_none() {
                    return Ok(Values::Numbers(Numbers::Stored(raw(&dataset)?.into(), scalar)));
                }
                let unpack =
                    |x| if Some(x) == missing { f64::NAN } else { x * scale.unwrap_or(1.0) + offset.unwrap_or(0.0) };
                Ok(scalar.all(&raw(&dataset)?).into_iter().map(unpack).collect::<Vec<_>>().into())
            }),
            (_, Datatype::String { .. } | Datatype::VariableLength(hdf5_pure::VariableLengthType::String(_))) => {
                Variable::new(place, shape, Kind::Text, move || {
                    Ok(Values::Text(bounded(&dataset, MAX_BYTES / 64)?.read_string()?))
                })
            }
            (_, Datatype::Compound { members, .. }) if members.iter().map(|it| &it.name).eq(["r", "i"]) => {
                Variable::other(place, shape, "complex numbers")
            }
            (_, Datatype::Compound { size, members }) => {
                let scope = format!("{}{}/", place.0, place.1);
                for member in members {
                    let (place, shape, dataset) = ((&*scope, &*member.name), shape.clone(), dataset.clone());
                    self.all.push(match scalar(&member.datatype) {
                        Some(scalar) => Variable::new(place, shape, Kind::Numbers, move || {
                            let rows = raw(&dataset)?;
                            Ok(scalar
                                .every(rows.get(member.byte_offset as usize..).unwrap_or_default(), size as usize)
                                .into())
                        }),
                        None => Variable::other(place, shape, "a field that is not a number"),
                    });
                }
                return Ok(());
            }
            _ => Variable::other(place, shape, format!("values of the type {}", dataset.dtype()?)),
        };
        self.all.push(variable);
        Ok(())
    }

    /// The fields of a struct array are lists of references without a class, one for each element.
    fn structure(&mut self, group: &Group, place: (&str, &str), depth: usize) -> Result<()> {
        let mut fields: Vec<(String, Dataset)> = group.iter_datasets()?.collect();
        if fields.first().map_or(Ok(true), |(_, field)| field.attrs().map(|all| all.contains_key("MATLAB_class")))? {
            return self.members(group, &mat::struct_scope(place, 0, 1), depth);
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, field) in fields {
            let elements = bounded(&field, MAX_VARIABLES)?.dereference()?;
            let count = elements.len();
            for (at, element) in elements.into_iter().enumerate() {
                self.object(element, (&mat::struct_scope(place, at, count), &name), depth + 1)?;
            }
        }
        Ok(())
    }

    fn matlab(
        &mut self,
        dataset: Dataset,
        class: &str,
        attributes: &Attributes,
        place: (&str, &str),
        depth: usize,
    ) -> Result<()> {
        let shape: Vec<usize> = shape(&dataset)?.into_iter().rev().collect();
        let mut variable = match (class, scalar(&dataset.datatype()?)) {
            // An empty array stores its dimensions in place of values.
            ("char", _) if attributes.contains_key("MATLAB_empty") => Variable::texts(place, vec![String::new()]),
            _ if attributes.contains_key("MATLAB_empty") => Variable::numbers(place, Vec::new()),
            _ if attributes.contains_key("MATLAB_object_decode") => Variable::other(place, Vec::new(), mat::OBJECT),
            ("cell", _) => {
                let (first, cells) = (self.all.len(), bounded(&dataset, MAX_VARIABLES)?.dereference()?);
                let count = cells.len();
                for (at, cell) in cells.into_iter().enumerate() {
                    self.object(cell, (place.0, &mat::item(place.1, at)), depth + 1)?;
                }
                mat::gather_cells(place, first, count, &mut self.all);
                return Ok(());
            }
            ("char", Some(scalar)) => {
                Variable::texts(place, mat::lines(&scalar.all(&raw(bounded(&dataset, MAX_BYTES / 64)?)?), &shape))
            }
            (_, Some(scalar)) => Variable::new(place, shape, Kind::Numbers, move || {
                Ok(Values::Numbers(Numbers::Stored(raw(&dataset)?.into(), scalar)))
            }),
            (_, None) => Variable::other(place, shape, "complex numbers"),
        };
        variable.is_column_major = true;
        self.all.push(variable);
        Ok(())
    }
}
