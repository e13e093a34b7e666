//! The boot loader's classes.

use vm_dex::{ClassDefIdx, Dex, Mutf8};
use vm_interp::{ClassSource, Definition, DexFile, Env, Result};

/// The embedded library. The build has verified it, so nothing is checked here.
pub(crate) struct Image(&'static [DexFile]);

impl Image {
    pub fn open() -> &'static Image {
        let open = |bytes| DexFile {
            dex: Dex::open(bytes).expect("the build wrote a sound dex file"),
            origin: "the class library".to_owned(),
            self_contained: false,
        };
        Box::leak(Box::new(Image(Vec::from_iter(vm_image::dex_files().map(open)).leak())))
    }
}

impl ClassSource for Image {
    fn find(&self, _: Env, descriptor: &Mutf8) -> Result<Option<Definition>> {
        let found = vm_image::find_class(descriptor.as_bytes());
        Ok(found.map(|at| Definition { file: &self.0[at.dex], class_def: ClassDefIdx(at.class_def) }))
    }
}
