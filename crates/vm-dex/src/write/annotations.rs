//! Writes the four sections that hold annotations. `crate::annotation` describes their format.
//!
//! The annotations come first. Next come the *sets*, each of which points to the annotations of one
//! class, member or parameter; then the *set lists*, which point to a set for each parameter of a
//! method; and last each class's *directory*, which points to its sets and set lists. Equal
//! annotations, sets and set lists are written only once.

use super::Annotation;
use super::buffer::Buffer;
use super::definition::Definition;
use super::output::Output;
use super::pool::Pool;
use super::values::write_annotation;
use crate::section::Section;

/// Writes all annotations. Returns the offset of each class's directory, or 0 if it needs none.
pub(super) fn write(out: &mut Output, pool: &Pool<'_>, classes: &[Definition<'_>]) -> Vec<u32> {
    // A section must be finished before the next begins. Each step therefore visits the same sets
    // in the same order, and consumes the offsets that the previous step produced.
    let sets: Vec<&[Annotation]> = classes.iter().flat_map(sets_of).collect();
    let mut items = Vec::new();
    for annotation in sets.iter().copied().flatten() {
        items.push(write_item(out, pool, annotation));
    }

    let mut items = items.into_iter();
    let mut set_offsets = Vec::with_capacity(sets.len());
    for set in &sets {
        let items_of_set = items.by_ref().take(set.len()).collect();
        set_offsets.push(write_set(out, items_of_set));
    }

    let mut set_offsets = set_offsets.into_iter();
    let mut directories = Vec::with_capacity(classes.len());
    for class in classes {
        directories.push(Directory::new(out, class, &mut set_offsets));
    }

    directories
        .iter()
        .map(|directory| directory.write(out))
        .collect()
}

/// Returns every set of annotations in a class, even the empty ones: the class's own, those of its
/// fields, and then, for each method, the method's set and the sets of its parameters.
fn sets_of<'a>(definition: &Definition<'a>) -> Vec<&'a [Annotation]> {
    let mut sets = vec![definition.class.annotations.as_slice()];
    for (_, field) in &definition.fields {
        sets.push(&field.annotations);
    }
    for (_, method) in &definition.methods {
        sets.push(&method.annotations);
        sets.extend(method.parameter_annotations.iter().map(Vec::as_slice));
    }
    sets
}

/// An annotation that has been written to the file.
struct Item {
    type_index: u32,
    offset: u32,
}

fn write_item(out: &mut Output, pool: &Pool<'_>, annotation: &Annotation) -> Item {
    let mut bytes = vec![annotation.visibility as u8];
    write_annotation(
        &mut bytes,
        pool,
        &annotation.descriptor,
        &annotation.elements,
    );
    Item {
        type_index: pool.type_(&annotation.descriptor),
        offset: out.shared(Section::Annotations, bytes),
    }
}

/// Writes a set, and returns its offset, or 0 if it is empty. The format requires a set to be
/// sorted by type, and allows only one annotation of each type.
fn write_set(out: &mut Output, mut items: Vec<Item>) -> u32 {
    items.sort_by_key(|item| item.type_index);
    items.dedup_by_key(|item| item.type_index);
    let offsets = items.iter().map(|item| item.offset).collect();
    write_offsets(out, Section::AnnotationSets, offsets)
}

/// Writes `offsets` as a list, and returns where the list starts. If all of `offsets` are 0, it
/// writes nothing and returns 0.
fn write_offsets(out: &mut Output, section: Section, offsets: Vec<u32>) -> u32 {
    if offsets.iter().all(|&offset| offset == 0) {
        return 0;
    }
    let mut item = Vec::new();
    item.u32(offsets.len() as u32);
    for offset in offsets {
        item.u32(offset);
    }
    out.shared(section, item)
}

/// The annotation directory of one class, before it is written.
struct Directory {
    /// The offset of the set of annotations on the class itself, or 0.
    class: u32,
    /// The lists for fields, methods and parameters. Each row holds a member's index and the offset
    /// of its annotations.
    members: [Vec<(u32, u32)>; 3],
}

impl Directory {
    /// Builds a class's directory, and writes the set lists for its methods' parameters. `sets`
    /// must yield the offsets of the class's sets in the order of [`sets_of`].
    fn new(
        out: &mut Output,
        definition: &Definition<'_>,
        sets: &mut impl Iterator<Item = u32>,
    ) -> Directory {
        let mut next = || sets.next().expect("one offset for each set");
        let class = next();
        let mut fields = Vec::new();
        for &(index, _) in &definition.fields {
            fields.push((index, next()));
        }

        let mut methods = Vec::new();
        let mut parameters = Vec::new();
        for &(index, method) in &definition.methods {
            methods.push((index, next()));
            let parameter_sets = method.parameter_annotations.iter().map(|_| next());
            let set_list =
                write_offsets(out, Section::AnnotationSetLists, parameter_sets.collect());
            parameters.push((index, set_list));
        }

        let mut members = [fields, methods, parameters];
        for list in &mut members {
            list.retain(|&(_, offset)| offset != 0);
        }
        Directory { class, members }
    }

    /// Writes the directory, and returns its offset, or 0 if it is empty.
    fn write(&self, out: &mut Output) -> u32 {
        if self.class == 0 && self.members.iter().all(Vec::is_empty) {
            return 0;
        }
        let offset = out.begin(Section::AnnotationDirectories);
        out.bytes.u32(self.class);
        for list in &self.members {
            out.bytes.u32(list.len() as u32);
        }
        for &(index, annotations) in self.members.iter().flatten() {
            out.bytes.u32(index);
            out.bytes.u32(annotations);
        }
        offset
    }
}
