//! What the template promises, and no linter can see.

use std::collections::BTreeSet;

use holdfast::console::{DEFAULT_ORIGIN, page::DEFAULT_SCOPE};
use holdfast_local::template::Template;
use serde_json::{Value, json};

fn resource(name: &str) -> &'static Value {
    &Template::get().document["Resources"][name]
}

fn resources_of(kind: &str) -> Vec<(&'static String, &'static Value)> {
    let resources = Template::get().document["Resources"].as_object().unwrap();
    let found: Vec<_> = resources.iter().filter(|(_, it)| it["Type"] == kind).collect();
    assert!(!found.is_empty(), "{kind}");
    found
}

/// The resources whose Lambda metric of that name an alarm adds up.
fn watched(alarm: &str, metric: &str) -> BTreeSet<String> {
    let queries = resource(alarm)["Properties"]["Metrics"].as_array().unwrap();
    let metrics = queries.iter().map(|query| &query["MetricStat"]["Metric"]);
    let named = metrics.filter(|it| it["MetricName"] == metric);
    named.map(|it| it["Dimensions"][0]["Value"]["Ref"].as_str().unwrap().into()).collect()
}

#[test]
fn an_alarm_sees_every_function_that_dies_and_every_dropped_record() {
    let functions = resources_of("AWS::Serverless::Function");
    let names = functions.iter().map(|(name, _)| name.to_string());
    assert_eq!(watched("CrashedAlarm", "Errors"), names.collect());
    let consumers =
        functions.iter().filter(|(_, it)| it["Properties"]["Events"]["Stream"].is_object());
    let triggers = consumers.map(|(name, _)| format!("{name}Stream"));
    assert_eq!(watched("DroppedAlarm", "DroppedEventCount"), triggers.collect());
}

/// Metrics Insights reserves hundreds of words.
#[test]
fn queries_quote_their_metrics() {
    for (alarm, metric) in [("FailedAlarm", "Failed"), ("BusyAlarm", "Busy")] {
        let query = &resource(alarm)["Properties"]["Metrics"][0]["Expression"]["Fn::Sub"];
        assert!(query.as_str().unwrap().starts_with(&format!(r#"SELECT SUM("{metric}")"#)));
    }
}

#[test]
fn the_gateway_logs_one_line_of_json_for_each_request() {
    let format = resource("Api")["Properties"]["AccessLogSettings"]["Format"].as_str().unwrap();
    assert!(!format.contains('\n'));
    assert_eq!(format.parse::<Value>().unwrap()["gateway_request"], "$context.requestId");
}

#[test]
fn no_function_can_bring_a_deleted_log_group_back() {
    let denial = json!({"Effect": "Deny", "Action": "logs:CreateLogGroup", "Resource": "*"});
    for (name, function) in resources_of("AWS::Serverless::Function") {
        let properties = &function["Properties"];
        let has_own_role = properties["Role"].is_object();
        assert!(has_own_role || properties["Policies"][0]["Statement"][0] == denial, "{name}");
    }
}

#[test]
fn an_update_cannot_disagree_with_the_build_or_with_a_table_that_has_grown() {
    let document = &Template::get().document;
    assert!(document["Globals"]["Function"]["Architectures"][0].is_string());
    assert!(!document.to_string().contains("WarmThroughput"));
}

#[test]
fn no_parameter_reaches_a_local_setting() {
    for (name, function) in &Template::get().functions {
        for local in ["HOLDFAST_ENDPOINT", "HOLDFAST_LOCAL_AUTH"] {
            assert_eq!(function.variables[local], "", "{local} of {name}");
        }
        let stripe_url = function.variables.get("HOLDFAST_STRIPE_URL");
        assert!(stripe_url.is_none_or(|url| url == ""), "HOLDFAST_STRIPE_URL of {name}");
    }
}

#[test]
fn only_a_function_that_knows_the_stripe_secret_may_read_it() {
    for (name, function) in &Template::get().functions {
        let may_read = function.grants.iter().any(|grant| grant.resource == "${StripeSecretArn}");
        assert_eq!(function.variables.contains_key("HOLDFAST_STRIPE_SECRET"), may_read, "{name}");
    }
}

/// CloudFormation refuses to replace a resource whose custom name stays the same.
#[test]
fn a_new_currency_replaces_a_named_resource_before_any_function_changes() {
    let lock = &resource("CurrencyLock")["Properties"];
    assert_eq!(lock["KeySchema"][0]["AttributeName"], json!({"Ref": "Currency"}));
    let name = lock["TableName"]["Fn::Sub"].as_str().unwrap();
    assert!(!name.contains("${Currency}"), "a new name would allow the replacement");
    assert_eq!(resource("Table")["DependsOn"], "CurrencyLock");
    for (name, function) in &Template::get().functions {
        assert_eq!(function.variables["HOLDFAST_TABLE"], json!({"Ref": "Table"}), "{name}");
    }
}

#[test]
fn deleting_the_stack_loses_no_data() {
    for name in ["Table", "UndeliveredBucket", "UserPool", "Operators"] {
        assert_eq!(resource(name)["DeletionPolicy"], "RetainExceptOnCreate", "{name}");
    }
}

#[test]
fn the_runbook_explains_every_alarm() {
    let resources = Template::get().document["Resources"].as_object().unwrap();
    let alarms: Vec<_> = resources.keys().filter(|name| name.ends_with("Alarm")).collect();
    assert!(!alarms.is_empty());
    for name in alarms {
        assert!(include_str!("../docs/operate.md").contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn the_console_signs_in_at_its_default_address_and_no_scope_grants_a_role() {
    let default =
        |name: &str| Template::get().document["Parameters"][name]["Default"].as_str().unwrap();
    assert_eq!(default("ConsoleUrls"), format!("{DEFAULT_ORIGIN}/"));
    assert!(default("CorsOrigins").split(',').any(|origin| origin == DEFAULT_ORIGIN));

    let client = &resource("ConsoleClient")["Properties"];
    assert_eq!(client["AllowedOAuthFlows"], json!(["code"]));
    // Any user of the pool may ask for any of these.
    assert_eq!(client["AllowedOAuthScopes"], json!(Vec::from_iter(DEFAULT_SCOPE.split(' '))));
}
