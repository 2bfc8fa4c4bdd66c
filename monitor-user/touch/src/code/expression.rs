//! Literals, operators and members.

use tree_sitter::Node;

use super::Walk;
use crate::{
    data::Data,
    decode, program,
    syntax::{Grammar, children, named_children},
    value::Value,
};

impl<'w> Walk<'w, '_> {
    pub(super) fn expression(&mut self, node: Node<'w>) -> Data {
        let text = self.text(node);
        match node.kind() {
            "identifier" | "shorthand_property_identifier" => {
                self.variables.get(text).cloned().unwrap_or_else(|| Data::Name(text.into()))
            }
            "string" | "template_string" => self.string(node).into(),
            "number" | "integer" | "true" | "false" | "regex" | "property_identifier" => {
                text.into()
            }
            "concatenated_string" => {
                let mut whole = Value::default();
                self.list(node).iter().for_each(|part| whole.glue(&part.to_value()));
                whole.into()
            }
            "array" | "list" | "tuple" | "set" | "expression_list" => Data::List(self.list(node)),
            "object" | "dictionary" => self.map(node),
            "binary_expression" | "binary_operator" | "boolean_operator" => self.binary(node),
            "ternary_expression" => {
                let parts = self.list(node);
                self.choose(parts.get(1..).unwrap_or_default())
            }
            "conditional_expression" => {
                let parts: Vec<_> = self.list(node).into_iter().step_by(2).collect();
                self.choose(&parts)
            }
            "attribute" | "member_expression" | "subscript" | "subscript_expression" => {
                if let Some(assigned) = self.variables.get(text) {
                    return assigned.clone();
                }
                let (owner, key) = self.owner_and_key(node);
                self.member(&owner, &key)
            }
            "call" | "call_expression" | "new_expression" => self.call(node),
            "parenthesized_expression" | "await" | "await_expression" => {
                self.list(node).into_iter().next().unwrap_or_default()
            }
            _ => Data::blend(&self.list(node)).into(),
        }
    }

    /// The members of a list or the arguments of a call. Keyword arguments come last, as one map.
    pub(super) fn list(&mut self, node: Node<'w>) -> Vec<Data> {
        let (mut items, mut keywords) = (Vec::new(), Vec::new());
        for child in named_children(node) {
            match (child.kind(), child.named_child(0)) {
                ("keyword_argument", Some(name)) => {
                    keywords.push((self.text(name).into(), self.field(child, "value")))
                }
                ("spread_element" | "list_splat", Some(inner)) => {
                    items.extend_from_slice(self.evaluate(inner).items())
                }
                _ => items.push(self.evaluate(child)),
            }
        }
        items.extend((!keywords.is_empty()).then_some(Data::Map(keywords)));
        items
    }

    pub(super) fn owner_and_key(&mut self, node: Node<'w>) -> (Data, String) {
        let child = |name| node.child_by_field_name(name);
        let owner =
            child("object").or(child("value")).map(|it| self.evaluate(it)).unwrap_or_default();
        let key =
            match (child("attribute").or(child("property")), child("subscript").or(child("index")))
            {
                (Some(name), _) => self.text(name).into(),
                (_, Some(index)) if matches!(index.kind(), "slice" | "unary_operator") => {
                    self.text(index).replace(' ', "")
                }
                (_, index) => index.map(|it| self.evaluate(it)).unwrap_or_default().to_value().text,
            };
        (owner, key)
    }

    pub(super) fn member(&mut self, owner: &Data, key: &str) -> Data {
        match (owner, key) {
            (Data::Name(name), _) => self.library_member(name, key),
            (Data::Map(_), _) => owner.get(key).cloned().unwrap_or_else(|| owner.to_value().into()),
            (Data::List(items), "length") => items.len().to_string().as_str().into(),
            (Data::List(items), "-1") => items.last().cloned().unwrap_or_default(),
            (Data::List(items), "1:") => Data::List(items.iter().skip(1).cloned().collect()),
            (Data::List(items), _) => match key.parse::<usize>() {
                Ok(index) => items.get(index).cloned().unwrap_or_default(),
                Err(_) if key.contains(':') => owner.clone(),
                Err(_) => self.choose(items),
            },
            (Data::Text(value), "::-1") => decode::reversed(value).into(),
            (Data::Text(value), "parent") => {
                value.with_text(program::folder_of(&value.text)).into()
            }
            (Data::Text(value), "output" | "stdout") => value.clone().into(),
            (Data::File { path, .. }, "name") => (**path).clone().into(),
            _ => owner.to_value().blurred().into(),
        }
    }

    pub(super) fn operate(&mut self, left: Data, operator: &str, right: Data) -> Data {
        match (left, operator, right) {
            (Data::List(mut items), "+", Data::List(more)) => {
                items.extend(more);
                Data::List(items)
            }
            (left, "+", right) => {
                let mut sum = into_value(left);
                let right = into_value(right);
                sum.concealed |= sum.text == "." && right.text.starts_with(char::is_alphabetic);
                sum.glue(&right);
                sum.into()
            }
            (left, "/", right) if self.grammar == Grammar::Python => joined(&[left, right]).into(),
            (Data::Text(format), "%", right) => {
                program::formatted(&format, &mut &right.to_values()[..]).into()
            }
            (Data::Text(left), "||" | "??" | "or", _)
                if left.is_known() && !left.text.is_empty() || !left.sources.is_empty() =>
            {
                left.into()
            }
            (Data::Text(_) | Data::Name(_), "||" | "??" | "or", Data::Text(right))
                if !right.text.is_empty() =>
            {
                right.into()
            }
            (left, "||" | "??" | "or", _) => left,
            (_, "&&" | "and", right) => right,
            (left, _, right) => Data::blend([&left, &right]).into(),
        }
    }

    /// A long sum nests to the left, so it is walked without recursion.
    fn binary(&mut self, node: Node<'w>) -> Data {
        let mut chain = vec![node];
        while let Some(left) =
            chain[chain.len() - 1].child_by_field_name("left").filter(|it| it.kind() == node.kind())
        {
            chain.push(left);
        }
        let mut result = self.field(chain[chain.len() - 1], "left");
        for link in chain.into_iter().rev() {
            let operator = link.child_by_field_name("operator").map_or("", |it| self.text(it));
            let right = self.field(link, "right");
            result = self.operate(result, operator, right);
            if operator != "+" && !self.analyzer.spend(result.weight()) {
                break;
            }
        }
        result
    }

    fn string(&mut self, node: Node<'w>) -> Value {
        let parts = children(node);
        let [open, inner @ .., close] = &parts[..] else { return Value::unknown() };
        let is_raw = self.text(*open).contains(['r', 'R']);
        let source = self.source;
        let literal = |range| {
            let value = Value::from(source.get(range).unwrap_or_default());
            if is_raw { value } else { decode::escapes(&value) }
        };
        let mut value = Value::default();
        let mut at = open.end_byte();
        for part in
            inner.iter().filter(|it| matches!(it.kind(), "interpolation" | "template_substitution"))
        {
            value.glue(&literal(at..part.start_byte()));
            value.glue(
                &part.named_child(0).map(|it| self.evaluate(it)).unwrap_or_default().to_value(),
            );
            at = part.end_byte();
        }
        value.glue(&literal(at..close.start_byte()));
        value
    }

    fn map(&mut self, node: Node<'w>) -> Data {
        let mut entries = Vec::new();
        for part in named_children(node) {
            match (part.kind(), part.child_by_field_name("key"), part.named_child(0)) {
                (_, Some(key), _) => {
                    entries.push((self.evaluate(key).to_value().text, self.field(part, "value")))
                }
                ("spread_element" | "dictionary_splat", _, Some(inner)) => {
                    if let Data::Map(more) = self.evaluate(inner) {
                        entries.extend(more);
                    }
                }
                (_, _, name) => {
                    entries.push((self.text(name.unwrap_or(part)).into(), self.evaluate(part)))
                }
            }
        }
        Data::Map(entries)
    }
}

/// Joins the parts of a path. As in Python, an absolute part starts again.
pub fn joined(parts: &[Data]) -> Value {
    let parts = parts.iter().filter(|part| !matches!(part, Data::Map(_))).map(Data::to_value);
    let join = |path: Value, part: Value| {
        if part.text.starts_with('/') { part } else { path.child(&part) }
    };
    parts.reduce(join).unwrap_or_else(|| ".".into())
}

fn into_value(data: Data) -> Value {
    if let Data::Text(value) = data { value } else { data.to_value() }
}
