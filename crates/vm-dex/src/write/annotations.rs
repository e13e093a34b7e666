//! The four sections that hold annotations. Equal items are written once.

use super::Annotation;
use super::buffer::Buffer;
use super::file::{Definition, Output};
use super::pool::Pool;
use super::values::write_annotation;
use crate::section::Section;

/// Writes all annotations, and returns the offset of each class's directory, or 0.
pub(super) fn write(out: &mut Output, pool: &Pool<'_>, classes: &[Definition<'_>]) -> Vec<u32> {
    // Each section points into the one before, so each is a pass over the same sets in the same order.
    let sets: Vec<&[Annotation]> = classes.iter().flat_map(sets_of).collect();
    let mut items = Vec::new();
    for annotation in sets.iter().copied().flatten() {
        let mut item = vec![annotation.visibility as u8];
        write_annotation(
            &mut item,
            pool,
            &annotation.descriptor,
            &annotation.elements,
        );
        items.push((
            pool.type_(&annotation.descriptor),
            out.shared(Section::Annotations, item),
        ));
    }

    let mut items = items.into_iter();
    let set_offsets: Vec<u32> = sets
        .iter()
        .map(|set| {
            let mut entries: Vec<(u32, u32)> = items.by_ref().take(set.len()).collect();
            entries.sort_by_key(|&(type_index, _)| type_index);
            entries.dedup_by_key(|&mut (type_index, _)| type_index);
            offset_list(
                out,
                Section::AnnotationSets,
                entries.iter().map(|&(_, offset)| offset).collect(),
            )
        })
        .collect();

    let mut set_offsets = set_offsets.into_iter();
    let directories: Vec<Directory> = classes
        .iter()
        .map(|class| Directory::new(out, class, &mut set_offsets))
        .collect();
    directories
        .iter()
        .map(|directory| directory.write(out))
        .collect()
}

fn sets_of<'a>(definition: &Definition<'a>) -> impl Iterator<Item = &'a [Annotation]> {
    let fields = definition
        .fields
        .iter()
        .map(|(_, field)| &field.annotations);
    let methods = definition.methods.iter();
    let methods = methods.flat_map(|(_, method)| {
        [&method.annotations]
            .into_iter()
            .chain(&method.parameter_annotations)
    });
    [&definition.class.annotations]
        .into_iter()
        .chain(fields)
        .chain(methods)
        .map(Vec::as_slice)
}

/// Returns 0, and writes nothing, if no offset points anywhere.
fn offset_list(out: &mut Output, section: Section, offsets: Vec<u32>) -> u32 {
    if offsets.iter().all(|&offset| offset == 0) {
        return 0;
    }
    let mut item = Vec::new();
    item.u32(offsets.len() as u32);
    offsets.iter().for_each(|&offset| item.u32(offset));
    out.shared(section, item)
}

struct Directory {
    class: u32,
    /// For fields, methods and parameters: a member's index and the offset of its annotations.
    members: [Vec<(u32, u32)>; 3],
}

impl Directory {
    /// `sets` yields offsets in the order of [`sets_of`].
    fn new(
        out: &mut Output,
        definition: &Definition<'_>,
        sets: &mut impl Iterator<Item = u32>,
    ) -> Directory {
        let mut next = || sets.next().expect("one offset for each set");
        let class = next();
        let fields = definition
            .fields
            .iter()
            .map(|&(index, _)| (index, next()))
            .collect();
        let (mut methods, mut parameters) = (Vec::new(), Vec::new());
        for &(index, method) in &definition.methods {
            methods.push((index, next()));
            let lists = method
                .parameter_annotations
                .iter()
                .map(|_| next())
                .collect();
            parameters.push((index, offset_list(out, Section::AnnotationSetLists, lists)));
        }
        let mut members: [Vec<(u32, u32)>; 3] = [fields, methods, parameters];
        members
            .iter_mut()
            .for_each(|list| list.retain(|&(_, offset)| offset != 0));
        Directory { class, members }
    }

    fn write(&self, out: &mut Output) -> u32 {
        if self.class == 0 && self.members.iter().all(Vec::is_empty) {
            return 0;
        }
        let offset = out.begin(Section::AnnotationDirectories);
        out.bytes.u32(self.class);
        self.members
            .iter()
            .for_each(|list| out.bytes.u32(list.len() as u32));
        for &(index, annotations) in self.members.iter().flatten() {
            out.bytes.u32(index);
            out.bytes.u32(annotations);
        }
        offset
    }
}
