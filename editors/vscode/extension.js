// Finds `mlbugs` and starts its language server, which does all the work.
const { execFile } = require("node:child_process");
const { existsSync } = require("node:fs");
const { homedir } = require("node:os");
const path = require("node:path");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const ENVIRONMENTS = [".venv", "venv", ".conda", "env"];
const SCRIPTS = process.platform === "win32" ? "Scripts" : "bin";
const COMMAND = process.platform === "win32" ? "mlbugs.exe" : "mlbugs";

let client;
let output;
let restarts = Promise.resolve();

const folders = () => (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri);

function serverSettings() {
  const settings = vscode.workspace.getConfiguration("mlbugs");
  return { shapeHints: settings.get("shapeHints"), delayMs: settings.get("delayMs") };
}

async function pythonEnvironments() {
  try {
    return (await vscode.extensions.getExtension("ms-python.python")?.activate())?.environments;
  } catch (error) {
    output.appendLine(`The Python extension did not start: ${error}`);
  }
}

// The folders of commands in the workspace's environments, the chosen one first.
async function environmentFolders() {
  const environments = await pythonEnvironments();
  const chosen = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath(folders()[0]));
  const home = chosen?.executable.uri && path.dirname(chosen.executable.uri.fsPath);
  return [
    ...(home ? [home, path.join(home, SCRIPTS)] : []),
    ...folders().flatMap((folder) => ENVIRONMENTS.map((name) => path.join(folder.fsPath, name, SCRIPTS))),
  ].filter(existsSync);
}

// The command, or else what to tell the user.
async function findServer() {
  const given = vscode.workspace.getConfiguration("mlbugs").get("path");
  const own = given ? [] : await environmentFolders();
  const searched = [...own, ...(process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute)];
  const candidates = given
    ? [path.resolve(folders()[0]?.fsPath ?? homedir(), given.replace(/^~(?=[\\/])/, homedir()))]
    : searched.map((folder) => path.join(folder, COMMAND));
  const command = candidates.find(existsSync);
  const python = own.length ? `"${path.join(own[0], "python")}"` : "python";
  const install = `Install it from a checkout: ${python} -m pip install path/to/flake8-mlbugs`;
  if (!command) {
    return { problem: given ? `mlbugs.path is ${candidates[0]}, which does not exist.` : `mlbugs is not installed. ${install}` };
  }
  try {
    await promisify(execFile)(command, ["server", "--help"]);
    return { command };
  } catch (error) {
    output.appendLine(String(error));
    return { problem: `${command} is too old or does not start. ${install}` };
  }
}

async function start() {
  const { command, problem } = await findServer();
  if (problem) {
    output.appendLine(problem);
    vscode.window.showErrorMessage(problem, "Try Again").then((choice) => choice && restart());
    return;
  }
  output.appendLine(`Starting ${command} server`);
  client = new LanguageClient("mlbugs", "mlbugs", { command, args: ["server"] }, {
    documentSelector: [
      { scheme: "file", language: "python" },
      { scheme: "untitled", language: "python" },
      { notebook: "jupyter-notebook", language: "python" },
      { scheme: "file", pattern: "**/pyproject.toml" }, // for the manual pages of its codes
    ],
    initializationOptions: serverSettings,
    outputChannel: output,
  });
  await client.start();
}

async function stop() {
  const old = client;
  client = undefined;
  await old?.dispose().catch((error) => output.appendLine(String(error)));
}

// One after another, so that two quick changes never leave two servers.
function restart() {
  restarts = restarts.then(stop).then(start).catch((error) => output.appendLine(String(error)));
  return restarts;
}

function onSettingsChanged(change) {
  if (change.affectsConfiguration("mlbugs.path")) {
    restart();
  } else if (change.affectsConfiguration("mlbugs") && client?.isRunning()) {
    client.sendNotification("workspace/didChangeConfiguration", { settings: { mlbugs: serverSettings() } });
  }
}

async function activate(context) {
  output = vscode.window.createOutputChannel("mlbugs");
  context.subscriptions.push(
    output,
    vscode.commands.registerCommand("mlbugs.restart", restart),
    vscode.workspace.onDidChangeConfiguration(onSettingsChanged),
  );
  (await pythonEnvironments())?.onDidChangeActiveEnvironmentPath(restart, null, context.subscriptions);
  await restart();
}

module.exports = { activate, deactivate: stop };
