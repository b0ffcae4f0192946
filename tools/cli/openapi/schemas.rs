//! JSON Schemas of the API's types: requests as they are read, and replies as they are written.

use holdfast_rules::{ListingId, Night, Time, inventory::Seat, reservation::Status};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{entries, items};

pub struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Default for Schemas {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            requests: settings.clone().for_deserialize().into_generator(),
            replies: settings.for_serialize().into_generator(),
        }
    }
}

impl Schemas {
    pub fn reply<T: JsonSchema>(&mut self) -> Value {
        self.replies.subschema_for::<T>().into()
    }

    /// A body's schema, and whether it is required: an absent body is read as `{}`.
    pub fn body<T: JsonSchema>(&mut self) -> (Value, bool) {
        let required = T::json_schema(&mut self.requests).get("required").is_some();
        (self.requests.subschema_for::<T>().into(), required)
    }

    /// One parameter for each field.
    pub fn query<T: JsonSchema>(&mut self) -> Vec<Value> {
        let mut query = T::json_schema(&mut self.requests).into();
        omit_instead_of_null(&mut query);
        let mut parameters = Vec::new();
        for (name, schema) in entries(&query["properties"]) {
            let mut schema = schema.clone();
            let description =
                schema.as_object_mut().and_then(|schema| schema.remove("description"));
            let description = description.unwrap_or_else(|| json!(""));
            let mut parameter =
                json!({"name": name, "in": "query", "description": description, "schema": schema});
            if items(&query["required"]).any(|required| required == name) {
                parameter["required"] = true.into();
            }
            parameters.push(parameter);
        }
        parameters
    }

    pub fn finish(mut self) -> Map<String, Value> {
        let facts = self.facts();
        let mut all = self.replies.take_definitions(true);
        all.values_mut().for_each(omit_instead_of_null);
        // A type that is both a request and a reply keeps its request schema, which replies fit too.
        all.extend(self.requests.take_definitions(true));

        for (name, mut schema, about) in facts {
            schema["description"] = about.into();
            all["Problem"]["properties"][name] = schema;
        }
        // The line of a request to join a queue may leave out its listing, which the path names.
        let mut wish = all["LineRequest"].clone();
        wish["required"] = json!([]);
        all.insert("Wish".into(), wish);
        all["JoinRequest"]["properties"]["line"]["anyOf"][0]["$ref"] =
            "#/components/schemas/Wish".into();
        all
    }

    /// The fields that some refusals add to a problem.
    fn facts(&mut self) -> [(&'static str, Value, &'static str); 21] {
        let (count, time) = (self.reply::<u64>(), self.reply::<Time>());
        [
            ("listing", self.reply::<ListingId>(), "The listing that the refusal is about."),
            ("seats", self.reply::<Vec<Seat>>(), "`unavailable`, `below_taken`: those taken."),
            ("nights", self.reply::<Vec<Night>>(), "`unavailable`: those that are full."),
            ("available", count.clone(), "`unavailable`: how many units are left."),
            ("taken", count.clone(), "`below_taken`: the lowest capacity that would do."),
            ("night", self.reply::<Night>(), "`below_taken`: the night in question."),
            ("opens_at", time.clone(), "`not_on_sale`: when the sale opens."),
            ("closes_at", time.clone(), "`not_on_sale`: when the sale closed."),
            ("limit", count.clone(), "`limit_reached`: the limit for one customer."),
            ("balance", count.clone(), "`insufficient_balance`: what the wallet holds."),
            ("required", count.clone(), "`insufficient_balance`: what it would need."),
            ("total", count.clone(), "`price_changed`: the total now."),
            ("due", count.clone(), "`price_changed`, `wrong_state`: what is or would be owed."),
            ("amount", count.clone(), "`price_changed`: what a refund or change would return."),
            ("version", count.clone(), "`version_mismatch`: the version now."),
            ("left", count, "`already_redeemed`: the line's units that are still unused."),
            ("at", time.clone(), "`already_redeemed`: when the pass was let in."),
            ("by", self.reply::<String>(), "`already_redeemed`: who let it in."),
            ("reservation_status", self.reply::<Status>(), "`wrong_state`: the status now."),
            ("client_secret", self.reply::<String>(), "`authentication_required`: for Stripe.js."),
            ("authenticate_by", time, "`authentication_required`: when the payment is cancelled."),
        ]
    }
}

/// Takes `null` out of the optional fields, since replies and queries leave such a field out.
/// schemars puts `null` last, in `type` or in `anyOf`.
fn omit_instead_of_null(object: &mut Value) {
    let required = object.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let fields = object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, field) in fields.filter(|(name, _)| !required.contains(&json!(name))) {
        let Some(field) = field.as_object_mut() else { continue };
        if let Some(Value::Array(types)) = field.get("type") {
            field["type"] = types[0].clone();
        } else if let Some(Value::Array(choices)) = field.remove("anyOf") {
            field.extend(choices[0].as_object().cloned().unwrap_or_default());
        }
    }
}
