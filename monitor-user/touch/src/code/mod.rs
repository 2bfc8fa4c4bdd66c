//! Follows JavaScript and Python. Every branch is taken, and a loop runs once for each known item.
//!
//! The two grammars name their nodes differently and mean the same, so one walk serves both.

mod expression;
mod files;
mod library;
mod loose;
mod method;

use std::collections::{HashMap, HashSet};

use tree_sitter::Node;

use crate::{
    analyzer::Analyzer,
    data::Data,
    syntax::{self, Grammar, named_children},
    value::Value,
};

/// Where code picks one of several values, it is followed again for each, up to this often.
const MAX_PASSES: usize = 8;

impl Analyzer<'_> {
    /// Returns what the code prints.
    pub fn code(
        &mut self,
        grammar: Grammar,
        code: &Value,
        arguments: &[Value],
        input: &Value,
    ) -> Value {
        self.within(code, |analyzer| {
            // The scanners classify characters with functions that are only defined for ASCII.
            let ascii: Vec<_> =
                code.text.bytes().map(|it| if it.is_ascii() { it } else { b'_' }).collect();
            let Some(tree) = analyzer.parse(grammar, &ascii) else { return Value::unknown() };
            let mut output = Value::default();
            let (mut pass, mut passes) = (0, 1);
            let earlier_scripts = analyzer.analysis.scripts.len();
            while pass < passes.min(MAX_PASSES) {
                let mut walk = Walk {
                    analyzer,
                    grammar,
                    source: &code.text,
                    arguments,
                    input,
                    output,
                    variables: HashMap::new(),
                    functions: Vec::new(),
                    running: Vec::new(),
                    returned: None,
                    pass,
                    passes,
                };
                walk.evaluate(tree.root_node());
                (output, pass, passes) = (walk.output, pass + 1, walk.passes);
            }
            if passes > 1 {
                let mut seen = HashSet::new();
                let scripts = analyzer.analysis.scripts.split_off(earlier_scripts);
                analyzer
                    .analysis
                    .scripts
                    .extend(scripts.into_iter().filter(|it| seen.insert(it.clone())));
            }
            output
        })
    }
}

struct Walk<'w, 'a> {
    analyzer: &'w mut Analyzer<'a>,
    grammar: Grammar,
    source: &'w str,
    arguments: &'w [Value],
    input: &'w Value,
    output: Value,
    /// All scopes in one: a name keeps the value that it was last given.
    variables: HashMap<&'w str, Data>,
    functions: Vec<Node<'w>>,
    /// The functions being run, which are not entered again.
    running: Vec<usize>,
    returned: Option<Data>,
    pass: usize,
    passes: usize,
}

impl<'w> Walk<'w, '_> {
    fn evaluate(&mut self, node: Node<'w>) -> Data {
        if !self.analyzer.descend() {
            return Data::default();
        }
        let data = self.statement(node).unwrap_or_else(|| self.expression(node));
        self.analyzer.ascend();
        if self.analyzer.spend(data.weight()) { data } else { Data::default() }
    }

    fn field(&mut self, node: Node<'w>, name: &str) -> Data {
        node.child_by_field_name(name).map(|child| self.evaluate(child)).unwrap_or_default()
    }

    fn text(&self, node: Node) -> &'w str {
        syntax::text(self.source, node)
    }

    /// The value that this pass picks.
    fn choose(&mut self, choices: &[Data]) -> Data {
        self.passes = self.passes.max(choices.len());
        choices.get(self.pass).or(choices.first()).cloned().unwrap_or_default()
    }

    fn statement(&mut self, node: Node<'w>) -> Option<Data> {
        let child = |name| node.child_by_field_name(name);
        match node.kind() {
            "program" | "module" | "block" | "statement_block" => {
                let statements = named_children(node);
                // JavaScript may call a function above its declaration.
                for declaration in
                    statements.iter().filter(|it| it.kind() == "function_declaration")
                {
                    self.evaluate(*declaration);
                }
                statements.into_iter().for_each(|statement| drop(self.evaluate(statement)));
            }
            "variable_declarator" | "named_expression" => {
                return Some(self.assignment(child("name")?, child("value")?));
            }
            "assignment" | "assignment_expression" => {
                return Some(self.assignment(child("left")?, child("right")?));
            }
            "as_pattern" => {
                return Some(
                    self.assignment(child("alias")?.named_child(0)?, node.named_child(0)?),
                );
            }
            "augmented_assignment" | "augmented_assignment_expression" => {
                let operator = self.text(child("operator")?).trim_end_matches('=');
                let (left, right) = (self.field(node, "left"), self.field(node, "right"));
                let result = self.operate(left, operator, right);
                self.bind(child("left")?, result);
            }
            "for_statement" | "for_in_statement" if child("left").is_some() => {
                for item in self.iterated(node) {
                    self.bind(child("left")?, item);
                    self.field(node, "body");
                }
            }
            "for_statement" => self.counted_loop(node)?,
            "list_comprehension"
            | "generator_expression"
            | "set_comprehension"
            | "dictionary_comprehension" => {
                let clauses: Vec<_> = named_children(node)
                    .into_iter()
                    .filter(|it| it.kind() == "for_in_clause")
                    .take(4)
                    .collect();
                let mut results = Vec::new();
                self.comprehension(node, &clauses, &mut results);
                return Some(Data::List(results));
            }
            "function_definition"
            | "function_declaration"
            | "function_expression"
            | "arrow_function"
            | "lambda"
            | "method_definition"
            | "generator_function_declaration" => {
                let function = Data::Function(self.functions.len());
                self.functions.push(node);
                if let Some(name) = child("name") {
                    self.variables.insert(self.text(name), function.clone());
                }
                return Some(function);
            }
            "class_definition" | "class_declaration" => {
                self.field(node, "body");
                let constructor =
                    self.variables.remove("__init__").or(self.variables.remove("constructor"));
                self.variables.insert(self.text(child("name")?), constructor.unwrap_or_default());
            }
            "return_statement" => {
                let data = self.evaluate(node.named_child(0)?);
                self.returned.get_or_insert(data);
            }
            "import_statement" | "import_from_statement" => self.import(node),
            _ => return None,
        }
        Some(Data::default())
    }

    fn assignment(&mut self, target: Node<'w>, value: Node<'w>) -> Data {
        let data = self.evaluate(value).bounded();
        self.bind(target, data.clone());
        data
    }

    fn bind(&mut self, target: Node<'w>, data: Data) {
        if !self.analyzer.spend(data.weight()) || !self.analyzer.descend() {
            return;
        }
        let child = |name| target.child_by_field_name(name);
        match target.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => {
                self.variables.insert(self.text(target), data.bounded());
            }
            "array_pattern" | "pattern_list" | "tuple_pattern" | "list_pattern" | "tuple" => {
                for (index, part) in named_children(target).into_iter().enumerate() {
                    let item = self.member(&data, &index.to_string());
                    self.bind(part, item);
                }
            }
            "object_pattern" => {
                for part in named_children(target) {
                    let key = part.child_by_field_name("key").unwrap_or(part);
                    let member = self.member(&data, self.text(key));
                    self.bind(part.child_by_field_name("value").unwrap_or(part), member);
                }
            }
            "attribute" | "member_expression" | "subscript" | "subscript_expression" => {
                // Kept under its whole spelling, and what it holds is now in the object too.
                let owner = child("object").or(child("value")).map_or("", |owner| self.text(owner));
                let (_, key) = self.owner_and_key(target);
                match self.variables.get_mut(owner) {
                    Some(Data::Map(entries)) => entries.push((key, data.clone().bounded())),
                    _ => self.add_to(owner, &data),
                }
                self.variables.insert(self.text(target), data.bounded());
            }
            _ => target.named_child(0).into_iter().for_each(|inner| self.bind(inner, data.clone())),
        }
        self.analyzer.ascend();
    }

    /// Puts something into the collection or object that a variable holds.
    fn add_to(&mut self, variable: &str, data: &Data) {
        match self.variables.get_mut(variable) {
            Some(Data::List(items)) => items.push(data.clone().bounded()),
            Some(Data::Map(entries)) => entries.push((String::new(), data.to_value().into())),
            Some(Data::Text(value)) => value.absorb(&data.to_value()),
            Some(other @ Data::Name(_))
                if !data.to_value().sources.is_empty() && !library::is_network(other) =>
            {
                *other = data.to_value().blurred().into();
            }
            _ => {}
        }
    }

    fn iterated(&mut self, clause: Node<'w>) -> Vec<Data> {
        match self.field(clause, "right") {
            Data::List(items) if !items.is_empty() => items,
            Data::Map(entries) => entries.into_iter().map(|(key, _)| key.as_str().into()).collect(),
            other => vec![other.to_value().blurred().into()],
        }
    }

    /// Follows `for (let i = 0; i < list.length; i++)`.
    fn counted_loop(&mut self, node: Node<'w>) -> Option<()> {
        let condition = node.child_by_field_name("condition")?;
        let counter = condition.child_by_field_name("left")?;
        let count: usize = self.field(condition, "right").as_text()?.text.parse().ok()?;
        for index in 0..count.clamp(1, 64) {
            self.bind(counter, index.to_string().as_str().into());
            self.field(node, "body");
        }
        Some(())
    }

    fn comprehension(&mut self, node: Node<'w>, clauses: &[Node<'w>], results: &mut Vec<Data>) {
        let Some((&clause, inner)) = clauses.split_first() else {
            return results.push(self.field(node, "body"));
        };
        for item in self.iterated(clause) {
            clause
                .child_by_field_name("left")
                .into_iter()
                .for_each(|it| self.bind(it, item.clone()));
            self.comprehension(node, inner, results);
        }
    }

    fn import(&mut self, node: Node<'w>) {
        let origin = node.child_by_field_name("source").or(node.child_by_field_name("module_name"));
        let module = origin.map(|it| library::module_name(self.text(it).trim_matches(['"', '\''])));
        let mut open = named_children(node);
        while let Some(part) = open.pop() {
            let name = part.child_by_field_name("name").unwrap_or(part);
            let alias = self.text(part.child_by_field_name("alias").unwrap_or(name));
            let full = match (part.kind(), &module) {
                _ if Some(part) == origin => continue,
                ("import_clause" | "named_imports" | "namespace_import", _) => {
                    open.extend(named_children(part));
                    continue;
                }
                ("identifier", Some(module)) => module.clone(),
                (_, Some(module)) => format!("{module}.{}", self.text(name)),
                (_, None) => self.text(name).into(),
            };
            self.variables.insert(alias, Data::Name(full));
        }
    }

    /// Runs a function that the code defined.
    fn run(&mut self, function: usize, arguments: &[Data]) -> Data {
        let node = self.functions[function];
        if self.running.contains(&function) {
            return Data::blend(arguments).into();
        }
        let single = node.child_by_field_name("parameter").map(|it| vec![it]);
        let mut parameters = single
            .or(node.child_by_field_name("parameters").map(named_children))
            .unwrap_or_default();
        parameters.retain(|parameter| self.text(*parameter) != "self");
        let keywords = arguments.last().filter(|_| self.grammar == Grammar::Python);
        for (index, parameter) in parameters.into_iter().enumerate() {
            let name = self.text(parameter.named_child(0).unwrap_or(parameter));
            let default =
                parameter.child_by_field_name("value").or(parameter.child_by_field_name("right"));
            let given = keywords.and_then(|it| it.get(name)).or(arguments.get(index)).cloned();
            let data = given.or_else(|| default.map(|it| self.evaluate(it))).unwrap_or_default();
            self.bind(parameter, data);
        }
        self.running.push(function);
        let outer = self.returned.take();
        let last = self.field(node, "body");
        self.running.pop();
        std::mem::replace(&mut self.returned, outer).unwrap_or(last)
    }
}
