//! XML, with SOAP and XML-RPC. Attributes and elements are named alike, without their namespaces.

use roxmltree::{Document, Node};

use super::output::{Output, child};
use crate::model::Encoding;

enum Member<'a> {
    Text(&'a str),
    Element(Node<'a, 'a>),
}

/// A document with a DTD is not read, so no entity is expanded.
pub(super) fn read(name: &str, bytes: &[u8], output: &mut Output) -> Option<Encoding> {
    let document = Document::parse(str::from_utf8(bytes).ok()?).ok()?;
    let root = document.root_element();
    let format = match root.tag_name().name() {
        "methodCall" => Encoding::XmlRpc,
        "Envelope" if find(root, "Body").is_some() => Encoding::Soap,
        _ => Encoding::Xml,
    };
    match format {
        Encoding::XmlRpc => rpc(name, root, output),
        Encoding::Soap => element(name, root, output),
        _ => element(&child(name, root.tag_name().name()), root, output),
    }
    Some(format)
}

fn element(name: &str, node: Node, output: &mut Output) {
    let attributes = node.attributes().map(|it| (it.name().to_owned(), Member::Text(it.value())));
    let inner = elements(node).map(|it| (it.tag_name().name().to_owned(), Member::Element(it)));
    let (members, text): (Vec<_>, _) = (attributes.chain(inner).collect(), own_text(node));
    if members.is_empty() || !text.trim().is_empty() {
        output.text(name, text.as_bytes());
    }
    if !members.is_empty() {
        output.map(name, members, |name, member, output| match member {
            Member::Text(text) => output.text(name, text.as_bytes()),
            Member::Element(node) => element(name, node, output),
        });
    }
}

/// Leaves out the elements that only give XML-RPC its structure.
fn rpc(name: &str, node: Node, output: &mut Output) {
    let inner: Vec<_> = elements(node).collect();
    match (node.tag_name().name(), &inner[..]) {
        ("methodCall", _) => {
            output.map(name, inner.iter().map(|it| (it.tag_name().name().to_owned(), *it)).collect(), rpc);
        }
        ("params" | "data", _) => output.list(name, inner, rpc),
        ("struct", _) => match inner.into_iter().map(member).collect() {
            Some(members) => output.map(name, members, rpc),
            None => element(name, node, output),
        },
        (_, [only]) if matches!(node.tag_name().name(), "param" | "array") => {
            output.nest(name, |output| rpc(name, *only, output));
        }
        ("value", [only]) if !only.has_tag_name("value") => rpc(name, *only, output),
        _ => element(name, node, output),
    }
}

fn member<'a>(node: Node<'a, 'a>) -> Option<(String, Node<'a, 'a>)> {
    Some((own_text(find(node, "name")?), find(node, "value")?)).filter(|_| elements(node).count() == 2)
}

fn elements<'a>(node: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(Node::is_element)
}

fn find<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    elements(node).find(|it| it.tag_name().name() == name)
}

fn own_text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|it| it.text()).collect()
}
