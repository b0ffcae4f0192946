//! The OpenAPI document as one page for people, with no script and nothing to fetch.

use holdfast_rules::{MAX_MONEY, Permission};
use holdfast_shared::api::{Access, ROUTES};
use serde_json::Value;

use super::{entries, items};

const STYLE: &str = include_str!("reference.css");

pub fn page(document: &Value) -> String {
    let (mut menu, mut main) = (String::new(), String::new());
    for tag in items(&document["tags"]) {
        let name = text(&tag["name"]);
        menu += &format!("<h2>{name}</h2>");
        main += &format!("<h2>{name}</h2>{}", prose(&tag["description"]));
        for route in ROUTES {
            let operation = &document["paths"][route.path][route.method.to_lowercase()];
            if operation["tags"][0] == tag["name"] {
                let (id, summary) = (text(&operation["operationId"]), text(&operation["summary"]));
                menu += &format!(r##"<a href="#{id}">{summary}</a>"##);
                main += &format!(
                    r#"<section id="{id}"><h3>{summary}</h3>
                    <p class="route"><b>{method}</b> <code>{path}</code> <span>{access}</span></p>
                    {details}</section>"#,
                    method = route.method,
                    path = escape(route.path),
                    access = access(route.access),
                    details = details(operation, document),
                );
            }
        }
    }
    menu += "<h2>types</h2>";
    main += "<h2>types</h2>";
    for (name, schema) in entries(&document["components"]["schemas"]) {
        let name = escape(name);
        menu += &format!(r##"<a href="#{name}">{name}</a>"##);
        main += &format!(r#"<section id="{name}"><h3>{name}</h3>{}</section>"#, definition(schema));
    }
    format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title} API reference</title><link rel="icon" href="data:,"><style>{STYLE}</style>
<main><h1>{title} API <small>{version} · <a href="/openapi.json">openapi.json</a></small></h1>
{introduction}<h2>Authorization: Bearer</h2>{bearer}{main}</main>
<nav aria-label="Contents">{menu}</nav></html>
"#,
        title = text(&document["info"]["title"]),
        version = text(&document["info"]["version"]),
        introduction = prose(&document["info"]["description"]),
        bearer = prose(&document["components"]["securitySchemes"]["bearer"]["description"]),
    )
}

fn access(access: Access) -> String {
    let roles = |permission: Permission| {
        let names: Vec<_> = permission.roles().map(|role| role.local_token).collect();
        names.join(" or ")
    };
    match access {
        Access::Public => "no token".into(),
        Access::Token => "any token".into(),
        Access::OwnerOr(permission) => format!("customer or {}", roles(permission)),
        Access::Only(permission) => format!("{} only", roles(permission)),
    }
}

fn details(operation: &Value, document: &Value) -> String {
    let parameters = items(&operation["parameters"]).map(|it| {
        let kind = format!("{} in {}", type_of(&it["schema"]), text(&it["in"]));
        row(&text(&it["name"]), it["required"] == true, &kind, &prose(&it["description"]))
    });
    let mut facts = prose(&operation["description"]) + &table("Parameters", parameters);
    let mut samples = String::new();

    let body = &operation["requestBody"]["content"]["application/json"];
    let target = body["schema"]["$ref"].as_str().and_then(|path| document.pointer(&path[1..]));
    facts += &table("Body", target.into_iter().flat_map(fields));
    for (name, example) in entries(&body["examples"]) {
        samples += &sample(&format!("Request: {name}"), &example["value"], samples.is_empty());
    }

    let replies = entries(&operation["responses"]).map(|(status, response)| {
        let schema = entries(&response["content"]).map(|(_, media)| type_of(&media["schema"]));
        let headers = entries(&response["headers"]).map(|(name, header)| {
            format!("<p><small>{}: {}</small></p>", escape(name), inline(&header["description"]))
        });
        let about = prose(&response["description"]) + &headers.collect::<String>();
        row(&escape(status), false, &schema.collect::<String>(), &about)
    });
    facts += &table("Replies", replies);
    let mut responses = entries(&operation["responses"]);
    let reply = responses.find_map(|(_, it)| it["content"]["application/json"].get("example"));
    samples.extend(reply.map(|example| sample("Reply", example, true)));
    format!(r#"<div class="split"><div>{facts}</div><div>{samples}</div></div>"#)
}

fn definition(schema: &Value) -> String {
    let choices = items(&schema["oneOf"]).map(|choice| match choice.get("properties") {
        Some(_) => table("One of", fields(choice)),
        None => format!("<p>{} {}</p>", type_of(choice), inline(&choice["description"])),
    });
    let values = schema.get("enum").map(|_| format!("<p>{}</p>", type_of(schema)));
    prose(&schema["description"])
        + &table("Fields", fields(schema))
        + &choices.chain(values).collect::<String>()
}

/// A table row for each of an object's fields, the required ones first.
fn fields(object: &Value) -> impl Iterator<Item = String> {
    let required = |name: &str| items(&object["required"]).position(|it| it == name);
    let mut fields: Vec<_> = entries(&object["properties"]).collect();
    fields.sort_by_key(|(name, _)| required(name).unwrap_or(usize::MAX));
    fields.into_iter().map(move |(name, field)| {
        row(&escape(name), required(name).is_some(), &type_of(field), &prose(&field["description"]))
    })
}

fn type_of(schema: &Value) -> String {
    let literal = |value: &Value| format!("<code>{}</code>", text(value));
    let either = |choices: Vec<String>| choices.join(" | ");
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return format!(r##"<a href="#{0}">{0}</a>"##, escape(name));
    } else if let Some(value) = schema.get("const") {
        return literal(value);
    } else if let Some(values) = schema.get("enum") {
        return either(items(values).map(literal).collect());
    } else if let Some(choices) = schema.get("anyOf") {
        return either(items(choices).map(type_of).collect());
    }
    let bounds = |min: &str, max: &str| match (schema[min].as_u64(), &schema[max]) {
        (Some(min), max) if max == MAX_MONEY => format!(" ({min} or more)"),
        (min, Value::Number(max)) => format!(" ({}–{max})", min.unwrap_or(0)),
        _ => String::new(),
    };
    let name = |kind: &Value| match (kind.as_str(), &schema["format"]) {
        (Some("array"), _) => {
            format!("list of {}{}", type_of(&schema["items"]), bounds("minItems", "maxItems"))
        }
        (Some("string"), format @ Value::String(_)) => text(format),
        (Some("string"), _) => format!("string{}", bounds("minLength", "maxLength")),
        (Some("integer"), _) => format!("integer{}", bounds("minimum", "maximum")),
        _ => text(kind),
    };
    match &schema["type"] {
        Value::Array(kinds) => either(kinds.iter().map(name).collect()),
        kind => name(kind),
    }
}

fn table(caption: &str, rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.collect();
    if rows.is_empty() {
        rows
    } else {
        format!("<table><caption>{caption}</caption>{rows}</table>")
    }
}

fn row(name: &str, required: bool, kind: &str, about: &str) -> String {
    let mark = if required { "<small>required</small>" } else { "" };
    format!(r#"<tr><th scope="row">{name}{mark}<td class="type">{kind}<td>{about}"#)
}

fn sample(title: &str, example: &Value, open: bool) -> String {
    let (title, json) = (escape(title), escape(&format!("{example:#}")));
    let open = if open { " open" } else { "" };
    format!("<details{open}><summary>{title}</summary><pre>{json}</pre></details>")
}

/// Descriptions use no more Markdown than paragraphs and backticks.
fn prose(markdown: &Value) -> String {
    inline(markdown).split_terminator("\n\n").map(|it| format!("<p>{it}</p>")).collect()
}

fn inline(markdown: &Value) -> String {
    let mut html = String::new();
    for (index, span) in text(markdown).split('`').enumerate() {
        let is_between_backticks = index % 2 == 1;
        if is_between_backticks {
            html += &format!("<code>{span}</code>");
        } else {
            html += span;
        }
    }
    html
}

fn text(value: &Value) -> String {
    escape(value.as_str().unwrap_or_default())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::openapi::document;

    #[test]
    fn every_route_has_a_section_and_every_link_a_target() {
        let page = page(&document());
        assert_eq!(page.matches(r#"class="route""#).count(), ROUTES.len());
        for link in page.split(r#"href=""#).skip(1).filter_map(|rest| rest.split('"').next()) {
            match link.strip_prefix('#') {
                Some(id) => assert!(page.contains(&format!(r#"id="{id}""#)), "{link}"),
                None => assert!(["/openapi.json", "data:,"].contains(&link), "{link}"),
            }
        }
    }

    #[test]
    fn text_stays_text() {
        fn taint(value: &mut Value) {
            match value {
                Value::String(text) if !text.starts_with('#') => text.push_str(r#""><script>"#),
                Value::Array(values) => values.iter_mut().for_each(taint),
                Value::Object(fields) => fields.values_mut().for_each(taint),
                _ => {}
            }
        }
        let mut document = document();
        taint(&mut document);
        let page = page(&document);
        assert_eq!(page.matches(r#"class="route""#).count(), ROUTES.len());
        assert!(page.contains("&quot;&gt;&lt;script&gt;") && !page.contains("<script"));
    }
}
