//! `minidvm run`: chooses the main class and runs it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use vm_interp::api::{Attached, Env, Loader};
use vm_library::PathEntry;

use crate::analysis::catalog::Catalog;
use crate::analysis::stand_ins::StandIns;
use crate::diagnostics::startup;
use crate::input::{class_descriptor, name_of, no_such_class, open_class_path, open_program};
use crate::launch::{Launch, pending_error};
use crate::options::VmFlags;
use crate::{javac, suggest, zygote};

const EXAMPLES: &str = "\
dalvikvm's options work too, and with -cp the operand is a class: -cp -Xms -Xmx -Xss -Xint -Xlockprofthreshold:
-Xgc:[no]concurrent,[no]preverify,[no]postverify,[no]verifycardtable -verbose:gc -verbose:class -ea -showversion

Examples:
  minidvm run Hello.java
  minidvm run --main com.x.Tool --cp lib.jar app.apk one two
  minidvm -Xmx64m -cp app.dex:lib.jar com.x.Tool";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// The class whose main method runs [default: the manifest's, the only one, or Main]
    #[arg(long, value_name = "CLASS")]
    main: Option<String>,
    /// Run in a child of the fork server that listens on this socket
    #[arg(long, value_name = "PATH")]
    zygote: Option<PathBuf>,
    /// A dex file, APK, bundle, jar, class file, folder or .java file
    file: PathBuf,
    /// The program's arguments
    args: Vec<OsString>,
    /// `dalvikvm`'s form: FILE is the name of a class on the class path
    #[arg(long, hide = true)]
    named_class: bool,
    #[command(flatten)]
    flags: VmFlags,
}

impl Run {
    pub fn execute(self) -> Result<i32> {
        match &self.zygote {
            Some(socket) => zygote::run_remotely(socket, self.flags.is_sandboxed(false)),
            None => self.run_here(None),
        }
    }

    /// A fork server's child brings the main thread of its VM.
    pub fn run_here(&self, forked: Option<&Attached>) -> Result<i32> {
        startup::defer_signals(self.flags.diagnostics.timeout);
        let (class_path, main_class) = self.open()?;
        let class_path =
            crate::input::with_dependencies(class_path, self.flags.is_sandboxed(false));
        let mut launch = Launch::new(
            &self.flags,
            main_class.clone(),
            class_path.clone(),
            self.flags.is_sandboxed(false),
        );
        if !self.flags.stubs.is_empty() {
            let catalog = Catalog::new(&class_path)?;
            launch.add_stubs(&catalog, StandIns::new(&catalog))?;
        }
        let body = |env: Env, loader| {
            self.run_main(env, loader, &class_path, &main_class)
                .context(self.subject())
        };
        match forked {
            Some(main) => launch.run_forked(main, body),
            None => launch.run(body),
        }
    }

    /// The class path, with FILE first, and the name of the main class.
    fn open(&self) -> Result<(Vec<&'static PathEntry>, String)> {
        if self.named_class {
            return Ok((
                open_class_path(&self.flags.class_path)?,
                name_of(&self.file),
            ));
        }
        let program = open_program(&self.file, &self.flags.class_path)?;
        let main_class = self
            .main
            .clone()
            .map_or_else(|| self.choose_main(program), Ok)
            .context(self.subject())?;
        Ok((
            [vec![program], open_class_path(&self.flags.class_path)?].concat(),
            main_class,
        ))
    }

    fn choose_main(&self, program: &PathEntry) -> Result<String> {
        if let Some(name) = program.container().manifest_attribute("Main-Class")? {
            return Ok(name);
        }
        let candidates = program.main_classes()?;
        let simple_name = self
            .file
            .file_stem()
            .filter(|_| javac::is_source(&self.file))
            .unwrap_or("Main".as_ref());
        let is_namesake = |class: &&String| class.rsplit('.').next() == simple_name.to_str();
        let namesakes: Vec<&String> = candidates.iter().filter(is_namesake).collect();
        match (&candidates[..], &namesakes[..]) {
            ([], _) => bail!(
                "no class has a public static void main(String[]); 'minidvm call' runs any method"
            ),
            ([only], _) | (_, &[only]) => Ok(only.clone()),
            _ if let Some(&unpackaged) = namesakes.iter().find(|class| !class.contains('.')) => {
                Ok(unpackaged.clone())
            }
            _ => bail!(
                "several classes have a main method; choose with --main: {}",
                suggest::list(&candidates)
            ),
        }
    }

    fn run_main(
        &self,
        env: Env,
        loader: &'static Loader,
        class_path: &[&PathEntry],
        name: &str,
    ) -> Result<i32> {
        let class = loader
            .find(env, &class_descriptor(name))
            .map_err(|_| pending_error(env));
        let class = class.with_context(|| format!("cannot load {name}"))?;
        let class = class.with_context(|| {
            no_such_class(name, class_path.iter().flat_map(|it| it.class_names()))
        })?;
        let main = vm_library::main_method(class);
        let main =
            main.with_context(|| format!("{class} has no public static void main(String[])"))?;
        let arguments: Vec<_> = self
            .args
            .iter()
            .map(|argument| argument.to_string_lossy())
            .collect();
        let threw = vm_library::run_main(env, class, main, &arguments).is_err();
        crate::ending::shut_down(env, threw.into())
    }

    /// What a message about the main class starts with.
    fn subject(&self) -> String {
        if self.named_class {
            self.flags.class_path.to_string()
        } else {
            name_of(&self.file)
        }
    }
}
