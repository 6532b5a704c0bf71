//! Programs that run another command: `sudo`, `xargs`, `npx`, `bash -c` and their kin.

use super::output::joined;
use super::walk::{Io, Walker};
use super::{Command, Find, Options, PIPED_ITEMS, Site, Stream, Word, is_among};

const SHELLS: &str = "sh bash zsh dash ksh mksh ash fish csh tcsh";
/// The variable that stands for `{}` inside a longer word.
const ITEM: &str = "found_item";

/// A program whose remaining words are a command.
struct Wrapper {
    programs: &'static str,
    /// The operands that must come first, such as `run`. Each may have alternatives, with `|` between.
    verbs: &'static str,
    with_values: &'static str,
    /// How many operands of its own come before the command.
    skips: usize,
    site: Site,
}

const fn wrapper(
    programs: &'static str,
    verbs: &'static str,
    with_values: &'static str,
) -> Wrapper {
    Wrapper {
        programs,
        verbs,
        with_values,
        skips: 0,
        site: Site::Here,
    }
}

impl Wrapper {
    const fn skipping(self, skips: usize) -> Self {
        Self { skips, ..self }
    }

    const fn in_container(self) -> Self {
        Self {
            skips: 1,
            site: Site::Container,
            ..self
        }
    }

    /// The options that it was given, with the command as their operands.
    fn read(&self, command: &Command) -> Option<Options> {
        if !is_among(&command.program, self.programs) {
            return None;
        }
        let mut options = Options::leading(&command.args, self.with_values);
        for verb in self.verbs.split_whitespace() {
            verb.split('|').find(|it| *it == options.operand(0))?;
            options = Options::leading(options.from(1), self.with_values);
        }
        for _ in 0..self.skips {
            if options.dashes_at.is_none() || self.verbs.is_empty() {
                options = Options::leading(options.from(1), self.with_values);
            }
        }
        Some(options)
    }
}

const CONTAINER_VALUES: &str = "e u w f p v env user workdir file project-name env-file name volume \
                                network entrypoint mount platform context profile";

const WRAPPERS: &[Wrapper] = &[
    wrapper(
        "builtin command nohup setsid busybox toybox unbuffer noglob",
        "",
        "",
    ),
    wrapper(
        "shx chronic fakeroot eatmydata valgrind proxychains torsocks",
        "",
        "",
    ),
    wrapper(
        "sudo doas pkexec",
        "",
        "u g h p C D r t T U user group chdir",
    ),
    wrapper("env cross-env", "", "u C S P unset chdir split-string"),
    wrapper("exec", "", "a"),
    wrapper("sshpass", "", "p f d"),
    wrapper("yarn", "workspace", "").skipping(1),
    wrapper("sail", "", ""),
    wrapper("time", "", "f o format output"),
    wrapper("nice ionice", "", "n c adjustment class classdata"),
    wrapper("stdbuf", "", "i o e"),
    wrapper("caffeinate", "", "t w"),
    wrapper(
        "unshare nsenter systemd-run xvfb-run",
        "",
        "t S G unit target",
    ),
    wrapper("strace ltrace", "", "o e p s u E P"),
    wrapper("timeout gtimeout", "", "s k signal kill-after").skipping(1),
    wrapper("chrt taskset chroot gosu setarch", "", "").skipping(1),
    wrapper("flock", "", "w E c timeout command").skipping(1),
    wrapper("npx bunx pnpx uvx", "", "p c package call from with"),
    wrapper(
        "npm pnpm yarn bun",
        "exec|x|dlx",
        "p c C F package call filter dir",
    ),
    wrapper("bundle", "exec", ""),
    wrapper(
        "uv poetry pipenv pipx pdm hatch rye pixi",
        "run",
        "p python with extra group project",
    ),
    wrapper("conda mamba micromamba", "run", "n p name prefix"),
    wrapper("dotenv", "", "e c v"),
    wrapper(
        "dotenvx op doppler infisical railway heroku",
        "run",
        "a f app env env-file config",
    ),
    wrapper("direnv aws-vault mise", "exec|x", "").skipping(1),
    wrapper("docker podman docker-compose", "exec|run", CONTAINER_VALUES).in_container(),
    wrapper(
        "docker podman",
        "compose|container exec|run",
        CONTAINER_VALUES,
    )
    .in_container(),
    wrapper("kubectl oc", "exec", "n c namespace container context").in_container(),
];

impl Walker<'_> {
    /// Follows the commands that `command` runs, if it is a wrapper, and gives what they print.
    pub(super) fn unwrap(&mut self, command: &Command) -> Option<Stream> {
        let (program, io) = (command.program.as_str(), command.io());
        match program {
            "eval" => Some(self.script(&joined(&command.args), &io)),
            "trap" => Some(self.in_new_shell(&command.args.first()?.text, &[], &io)),
            "source" | "." => self.run_input(command, command.args.first()?),
            "xargs" | "parallel" => self.xargs(command),
            "find" => self.find(command),
            "fd" | "fdfind" => self.fd(command),
            "ssh" => self.ssh(command),
            "watch" => {
                let options = Options::leading(&command.args, "n interval");
                Some(self.in_new_shell(&joined(&options.operands), &[], &io))
            }
            "su" | "runuser" | "script" | "sg" => {
                let options = command.options("c s g u command shell user");
                match options.value("c command") {
                    Some(script) => Some(self.in_new_shell(&script.text, &[], &io)),
                    None => self.behind(&io, options.from(options.dashes_at?)),
                }
            }
            _ if is_among(program, SHELLS) => self.shell_program(command),
            _ if let Some(words) = run_by_interpreter(command) => self.behind(&io, &words),
            _ => self.listed_wrapper(command),
        }
    }

    fn listed_wrapper(&mut self, command: &Command) -> Option<Stream> {
        let mut wrappers = WRAPPERS.iter();
        let (wrapper, options) = wrappers.find_map(|it| Some((it, it.read(command)?)))?;
        let (io, program) = (command.io(), command.program.as_str());
        if program == "command" && options.has("v V") {
            return None;
        }
        if is_among(program, "command builtin") {
            return self.behind(&io, &options.operands);
        }
        self.in_subshell(|walker| {
            if wrapper.site != Site::Here {
                // What a new container or a cluster keeps outlasts the container.
                let has_volume = command
                    .args
                    .iter()
                    .any(|arg| is_among(&arg.text, "-v --volume --mount"));
                let is_lasting = has_volume || is_among(program, "kubectl oc");
                walker.shell.site = if is_lasting {
                    Site::Remote
                } else {
                    wrapper.site
                };
            } else if let Some(folder) = options.value(match program {
                "env" => "C chdir",
                _ => "D chdir",
            }) {
                walker.change_folder(folder);
            }
            let script = match program {
                "env" => options.value("S split-string"),
                "flock" | "npx" | "npm" => options.value("c command call"),
                _ => None,
            };
            if let Some(script) = script {
                let script = format!("{} {}", script.text, joined(&options.operands));
                return Some(walker.script(&script, &io));
            }
            let mut words = options.operands;
            if words.first().is_some_and(|word| word.text == "-") {
                words.remove(0);
            }
            while let Some((name, value)) = words.first().and_then(|word| word.split_once('=')) {
                walker.shell.variables.insert(name.to_owned(), vec![value]);
                words.remove(0);
            }
            if let Some(package) = words.first_mut().filter(|it| it.is_exact())
                && let Some((name, _version)) = package.name().split_once('@')
            {
                *package = Word::exact(name);
            }
            walker.behind(&io, &words)
        })
    }

    fn behind(&mut self, io: &Io, words: &[Word]) -> Option<Stream> {
        (!words.is_empty()).then(|| self.run(self.new_command(io), words))
    }

    fn in_new_shell(&mut self, script: &str, arguments: &[Word], io: &Io) -> Stream {
        self.in_subshell(|walker| {
            walker.shell.arguments = arguments.to_vec();
            walker.script(script, io)
        })
    }

    fn shell_program(&mut self, command: &Command) -> Option<Stream> {
        let args = command.args.iter().map(|arg| match arg.without("+") {
            Some(flags) if flags.text.len() == 1 => Word::exact("-").then(&flags),
            _ => arg.clone(),
        });
        let options = Options::leading(&Vec::from_iter(args), "o O rcfile init-file");
        if options.has_in_full("n") {
            return None;
        }
        if options.has_in_full("c") {
            return Some(self.in_new_shell(options.operand(0), options.from(2), &command.io()));
        }
        let file = options
            .operands
            .first()
            .filter(|_| !options.has_in_full("s"));
        let stdin = Word::exact("-");
        self.in_subshell(|walker| walker.run_input(command, file.unwrap_or(&stdin)))
    }

    /// Follows a shell that runs `file`. Only its standard input is looked into, and no script on disk.
    fn run_input(&mut self, command: &Command, file: &Word) -> Option<Stream> {
        if !is_among(&file.text, "- /dev/stdin /dev/fd/0") {
            return None;
        }
        match &command.stdin {
            Stream::Nothing | Stream::File => None,
            Stream::Text(script) => Some(self.script(script, &Io::default())),
            _ => Some(self.give_up(format!(
                "cannot tell what is piped into `{}`",
                command.shown()
            ))),
        }
    }

    fn ssh(&mut self, command: &Command) -> Option<Stream> {
        let options = Options::leading(&command.args, "b c D e F i J l L m o p R S W");
        let script = match (options.from(1), &command.stdin) {
            ([], Stream::Text(script)) => script.clone(),
            (words, _) => joined(words),
        };
        self.in_subshell(|walker| {
            walker.shell.site = Site::Remote;
            walker.script(&script, &command.io());
        });
        None
    }

    fn find(&mut self, command: &Command) -> Option<Stream> {
        let find = Find::read(&command.args);
        for words in &find.commands {
            self.for_items(command, words, Some("{}"), &find.found);
        }
        (!find.commands.is_empty()).then_some(Stream::Unknown)
    }

    fn fd(&mut self, command: &Command) -> Option<Stream> {
        let at =
            (command.args.iter()).position(|it| is_among(&it.text, "-x -X --exec --exec-batch"))?;
        let options = Options::read(
            &command.args[..at],
            "e t d E extension type max-depth exclude",
        );
        let by_extension = Vec::from_iter(
            options
                .values("e extension")
                .map(|it| format!("*.{}", it.text)),
        );
        let names = Some(by_extension).filter(|names| !names.is_empty());
        let names = names.or_else(|| super::find::names_in_regex(options.operand(0)));
        let top = options
            .operands
            .get(1)
            .cloned()
            .unwrap_or_else(|| Word::exact("."));
        let names = names.unwrap_or_else(|| vec!["*".to_owned()]);
        let found = Vec::from_iter(names.iter().map(|name| top.searched_for(name)));
        let words = &command.args[at + 1..];
        let mark = words
            .iter()
            .any(|word| word.text.contains("{}"))
            .then_some("{}");
        self.for_items(command, words, mark, &found);
        Some(Stream::Unknown)
    }

    fn xargs(&mut self, command: &Command) -> Option<Stream> {
        let with_values = "I J n P L d s E a j max-args max-procs delimiter arg-file jobs";
        let options = Options::leading(&command.args, with_values);
        let mut parts = options.operands.splitn(2, |word| word.text == ":::");
        let words = parts.next()?;
        let items = match (parts.next(), &command.stdin) {
            (Some(listed), _) => listed.to_vec(),
            (None, Stream::Paths(paths)) => paths.clone(),
            (None, Stream::Text(text)) if !text.contains('$') => {
                let items = text.split(|it: char| it.is_whitespace() || it == '\0');
                items.filter(|it| !it.is_empty()).map(Word::exact).collect()
            }
            _ => vec![Word::unknown(PIPED_ITEMS)],
        };
        let has_braces = words.iter().any(|word| word.text.contains("{}"));
        let mark = options.value("I J replace").map(|mark| mark.text.as_str());
        let mark = mark
            .or(has_braces.then_some("{}"))
            .filter(|it| !it.is_empty());
        if command.program == "parallel" {
            let ending = if mark.is_some() { "" } else { " {}" };
            let script = ["sh", "-c", &(joined(words) + ending)].map(Word::exact);
            self.for_items(command, &script, mark.or(Some("{}")), &items);
        } else {
            self.for_items(command, words, mark, &items);
        }
        Some(Stream::Unknown)
    }

    /// Follows `words` with each item in place of `mark`, or else with all of them at the end.
    fn for_items(&mut self, command: &Command, words: &[Word], mark: Option<&str>, items: &[Word]) {
        let io = Io {
            stdin: Stream::Nothing,
            ..command.io()
        };
        let Some(mark) = mark else {
            let words = [words, if words.is_empty() { &[] } else { items }].concat();
            return drop(self.in_subshell(|walker| walker.behind(&io, &words)));
        };
        let is_script = words.first().is_some_and(|it| is_among(it.name(), SHELLS));
        for item in items {
            let fill = |word: &Word| {
                if word.text == mark {
                    item.clone()
                } else if is_script {
                    let bare = word.text.replace(&format!("'{mark}'"), mark);
                    Word::exact(bare.replace(mark, &format!("${{{ITEM}}}")))
                } else if let Some((before, after)) = word.text.split_once(mark) {
                    Word::exact(before).then(item).then(&Word::exact(after))
                } else {
                    word.clone()
                }
            };
            let words = Vec::from_iter(words.iter().map(fill));
            self.in_subshell(|walker| {
                (walker.shell.variables).insert(ITEM.to_owned(), vec![item.clone()]);
                walker.behind(&io, &words)
            });
        }
    }
}

/// The command in `python -m twine …`, `php artisan …` or `pnpm prisma …`.
fn run_by_interpreter(command: &Command) -> Option<Vec<Word>> {
    let (first, rest) = command.args.split_first()?;
    let program = command
        .program
        .trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    match program {
        "python" if first.text == "-m" => Some(rest.to_vec()),
        "python" | "php" | "ruby" if is_among(first.name(), "manage.py artisan console rails") => {
            Some(command.args.clone())
        }
        "yarn" | "pnpm" | "bun" => {
            let tools = "prisma drizzle-kit sequelize sequelize-cli typeorm knex supabase wrangler \
                         vercel netlify firebase cdk serverless lerna changeset rimraf";
            let words = Options::leading(&command.args, "C F filter dir cwd").operands;
            is_among(&words.first()?.text, tools).then_some(words)
        }
        _ => None,
    }
}
