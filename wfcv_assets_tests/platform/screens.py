"""What Dagster's UI shows, by the GraphQL that its pages ask, against `wfcv status`."""

from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext

_NODES = """{assetNodes {
    assetKey {path} isPartitioned partitionKeys staleStatus
    partitionStats {numMaterialized numPartitions numFailed}
    assetChecksOrError {... on AssetChecks {checks {
        name executionForLatestMaterialization {status evaluation {severity description}}
    }}}
}}"""
_LATEST = """{assetsLatestInfo(assetKeys: [%s]) {
    assetKey {path} latestRun {id status} latestMaterialization {runId}
}}"""
_FOLDS = "{assetNodeOrError(assetKey: %s) {... on AssetNode {staleStatusByPartition}}}"


def asking_in_process(project, instance):
    """A web server's answers without the server. Each question loads the definitions anew."""
    from dagster_graphql.test.utils import execute_dagster_graphql

    code = LoadableTargetOrigin(
        module_name="wfcv_assets.defs.definitions",
        attribute="defs",
        working_directory=str(project.root),
    )
    target = InProcessTestWorkspaceLoadTarget(InProcessCodeLocationOrigin(code, location_name="a"))
    context = WorkspaceProcessContext(instance, target).create_request_context()
    return lambda query: execute_dagster_graphql(context, query).data


def _key(path):
    return "{path: [" + ", ".join(f'"{part}"' for part in path) + "]}"


def marks(ask):
    """Everything that is not plain green, by asset or by `asset:check`."""
    nodes, found = ask(_NODES)["assetNodes"], {}
    keys = ", ".join(_key(node["assetKey"]["path"]) for node in nodes)
    latest = {
        "/".join(one["assetKey"]["path"]): one for one in ask(_LATEST % keys)["assetsLatestInfo"]
    }
    for node in nodes:
        name = "/".join(node["assetKey"]["path"])
        run, made = latest[name]["latestRun"], latest[name]["latestMaterialization"]
        if node["isPartitioned"]:
            stats = node["partitionStats"]
            folds = ask(_FOLDS % _key(node["assetKey"]["path"]))["assetNodeOrError"]
            states = {*folds["staleStatusByPartition"]} | (
                {"FAILED"} if stats["numFailed"] else set()
            )
        else:
            failed = run and run["status"] == "FAILURE" and (not made or made["runId"] != run["id"])
            states = {"FAILED" if failed else node["staleStatus"]}
        if odd := states - {"FRESH"}:
            found[name] = min(odd)
        for check in node["assetChecksOrError"]["checks"]:
            shown = check["executionForLatestMaterialization"] or {"status": "SKIPPED"}
            if shown["status"] != "SUCCEEDED":
                said = shown.get("evaluation")
                text = f"{said['severity']}: {said['description']}" if said else shown["status"]
                found[f"{name}:{check['name']}"] = text
    return found


def disagreements(project, ask, name="long"):
    """How the UI differs from the status: all is green just when that is up to date."""
    status, shown = project.status(name), marks(ask)
    if status["up_to_date"] or (status["report_due"] and not status["errors"]):
        return shown
    said = shown.get(f"{name}/oos:up_to_date", "").replace("\\", "").replace("\n\n", "\n")
    folds = [fold for state in ("stale", "missing", "failed") for fold in status[f"{state}_folds"]]
    expected = ["ERROR" if status["errors"] else "WARN", *status["errors"], *folds]
    lacking = {text: "is not said" for text in expected if text not in said}
    return lacking | {check: text for check, text in shown.items() if text == "EXECUTION_FAILED"}
