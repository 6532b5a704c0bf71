//! The paths whose content decides what runs on this machine, or what governs an agent.

/// Patterns for one part of a path, or for a few parts in a row.
const NAMES: [&str; 8] = [
    // Git runs the commands in its config and its hooks. Any folder with a `HEAD` can pose as `.git`.
    r"\.git(config)?|\.githooks|\.husky|\.pre-commit-config\.yaml|HEAD\W*$",
    // Hosts' folders.
    r"\.(claude|codeium|codex|copilot|cursor|gemini|roo|vscode|windsurf|zed)|\.github/+hooks",
    r"\.config|Application Support|LaunchAgents",
    // Hosts' files.
    r"\.claude\.json|\.?mcp([_-]config)?\.json|claude_desktop_config\.json|[\w.-]*\.code-workspace",
    // Shells' start-up files.
    r"\.(bash|z|k|t?c)(sh)?rc|\.bash_\w+|\.z?(profile|login|logout)|\.zshenv",
    r"\.ssh",
    r"\.env(rc|\.[\w.-]+)?",
    r"stepgate\.[\w.-]+",
];

/// A rule's condition that holds if `parameter` is such a path, is inside one, or leads to one.
pub(super) fn condition(parameter: &str) -> String {
    // A name ends at any character that is unusual in one, since servers strip spaces and quotes.
    let pattern = format!(r"(?i)(^|[^\w.-])({})($|[^\w.-])", NAMES.join("|"));
    let path = format!("args.{parameter}");
    format!("(has({path}) && ([{path}] + realPaths({path})).exists(p, p.matches(r'{pattern}')))")
}
