//! Prism's tree, lowered to one node type that holds meaning and no layout. Only this file knows Prism.

use std::{
    borrow::Cow,
    hash::{Hash, Hasher},
};

use ruby_prism::{self as prism, Location, Node, Visit};

/// Prism's own parser stops far later; the passes over this tree recurse.
const MAX_DEPTH: usize = 2_000;

/// The kinds of node that some pass tells apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    Statements,
    Arguments,
    Parameters,
    Class,
    Module,
    SingletonClass,
    Def,
    Block,
    /// `&block`.
    BlockArgument,
    Lambda,
    Call,
    /// `a.b ||= c`, `a[b] += c` and their kin; the receiver is the first child.
    CallWrite,
    Super,
    Yield,
    Return,
    Constant,
    ConstantPath,
    ConstantWrite,
    /// The path is the first child.
    ConstantPathWrite,
    ConstantPathTarget,
    MultiWrite,
    /// Instance, class and global variables; the name starts with the sigil.
    Variable,
    VariableWrite,
    Local,
    SelfValue,
    /// `if`, `unless` and the loops; the condition is the first child.
    Conditional,
    /// `&&` and `||`.
    Logical,
    /// Parentheses, `begin`, `else`, `rescue`: nodes that only hold statements.
    Group,
    Defined,
    Alias,
    /// A string or symbol with no interpolation.
    Text,
    /// Any other value that is built without running code, if its children are.
    Literal,
    /// `#{}` in a string.
    Embedded,
    Line,
    #[default]
    Other,
}

#[derive(Debug, Default)]
pub struct Syntax<'a> {
    pub shape: Shape,
    /// Prism's node type.
    pub kind: u32,
    /// The name, or a literal's value.
    pub text: Cow<'a, [u8]>,
    /// Flags and operators; for a local variable, how many blocks up it lives.
    pub detail: u32,
    pub or_write: bool,
    pub has_receiver: bool,
    pub line: u32,
    pub last_line: u32,
    pub children: Vec<Syntax<'a>>,
}

impl<'a> Syntax<'a> {
    pub fn name(&self) -> &str {
        str::from_utf8(&self.text).unwrap_or("")
    }

    pub fn receiver(&self) -> Option<&Syntax<'a>> {
        self.children.first().filter(|_| self.has_receiver)
    }

    pub fn child(&self, shape: Shape) -> Option<&Syntax<'a>> {
        self.children.iter().skip(self.has_receiver.into()).find(|child| child.shape == shape)
    }

    pub fn arguments(&self) -> &[Syntax<'a>] {
        self.child(Shape::Arguments).map_or(&[], |arguments| &arguments.children)
    }

    pub fn is_call_on_self(&self) -> bool {
        self.shape == Shape::Call && self.receiver().is_none_or(|receiver| receiver.shape == Shape::SelfValue)
    }

    /// `A::B` or `::A::B`, for a path made of constants alone.
    pub fn constant_path(&self) -> Option<String> {
        let name = String::from_utf8_lossy(&self.text);
        match (self.shape, self.children.first()) {
            (Shape::Constant, _) => Some(name.into_owned()),
            (Shape::ConstantPath | Shape::ConstantPathTarget, None) => Some(format!("::{name}")),
            (Shape::ConstantPath | Shape::ConstantPathTarget, Some(parent)) => {
                Some(format!("{}::{name}", parent.constant_path()?))
            }
            _ => None,
        }
    }

    /// What a chain of calls starts from.
    pub fn chain_root(&self) -> &Syntax<'a> {
        match (self.shape, self.receiver()) {
            (Shape::Call | Shape::CallWrite, Some(receiver)) => receiver.chain_root(),
            (Shape::Group | Shape::Statements, _) if self.children.len() == 1 => self.children[0].chain_root(),
            _ => self,
        }
    }

    /// Appends what the node means, without its children.
    pub fn write_head(&self, bytes: &mut Vec<u8>) {
        for number in [self.kind, self.detail, self.text.len() as u32, self.children.len() as u32] {
            bytes.extend(number.to_le_bytes());
        }
        bytes.extend_from_slice(&self.text);
    }

    pub fn any(&self, test: &impl Fn(&Syntax<'a>) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }
}

/// Calls `work` with the file's statements and whatever outside them alters their meaning. `None` if it has errors.
pub fn parse<T>(source: &[u8], work: impl FnOnce(&Syntax, &[u8]) -> T) -> Option<T> {
    let result = prism::parse(source);
    if result.is_failure() {
        return None;
    }
    let mut context = vec![u8::from(result.frozen_string_literals())];
    for comment in result.magic_comments() {
        let key = String::from_utf8_lossy(comment.key()).to_lowercase().replace('-', "_");
        if ["coding", "encoding", "frozen_string_literal", "shareable_constant_value"].contains(&key.as_str()) {
            context.extend([key.as_bytes(), comment.value()].concat());
        }
    }
    context.extend(result.data_loc().map_or(&[][..], |data| data.as_slice()));
    let mut lowering = Lowering { open: vec![Syntax::default()], entered: Vec::new(), too_deep: false };
    lowering.visit_statements_node(&result.node().as_program_node()?.statements());
    let root = lowering.open.pop()?.children.pop().filter(|_| !lowering.too_deep)?;
    Some(work(&root, &context))
}

struct Lowering<'a> {
    open: Vec<Syntax<'a>>,
    /// For each node being visited, whether the generic hook opened it.
    entered: Vec<bool>,
    too_deep: bool,
}

impl<'a> Lowering<'a> {
    fn open(&mut self, node: &Node<'a>) {
        self.too_deep |= self.open.len() > MAX_DEPTH;
        self.open.push(lower(node));
    }

    fn close(&mut self) {
        if let (Some(done), Some(parent), false) = (self.open.pop(), self.open.last_mut(), self.too_deep) {
            parent.children.push(done);
        }
    }
}

/// Prism skips the generic hooks for children of a fixed type, so those types open and close themselves.
macro_rules! visitor {
    ($($variant:ident $method:ident),*) => {
        impl<'a> Visit<'a> for Lowering<'a> {
            fn visit_branch_node_enter(&mut self, node: Node<'a>) {
                let generic = !matches!(node, $(Node::$variant { .. })|*);
                self.entered.push(generic);
                if generic {
                    self.open(&node);
                }
            }

            fn visit_branch_node_leave(&mut self) {
                if self.entered.pop() == Some(true) {
                    self.close();
                }
            }

            fn visit_leaf_node_enter(&mut self, node: Node<'a>) {
                self.visit_branch_node_enter(node);
            }

            fn visit_leaf_node_leave(&mut self) {
                self.visit_branch_node_leave();
            }

            $(fn $method(&mut self, node: &prism::$variant<'a>) {
                self.open(&node.as_node());
                if !self.too_deep {
                    prism::$method(self, node);
                }
                self.close();
            })*
        }
    };
}

visitor!(
    StatementsNode visit_statements_node, ArgumentsNode visit_arguments_node, BlockNode visit_block_node,
    ParametersNode visit_parameters_node, ElseNode visit_else_node, RescueNode visit_rescue_node,
    EnsureNode visit_ensure_node, BlockArgumentNode visit_block_argument_node, SplatNode visit_splat_node,
    BlockParameterNode visit_block_parameter_node, ConstantPathNode visit_constant_path_node,
    CallNode visit_call_node, LocalVariableTargetNode visit_local_variable_target_node
);

fn small_hash(value: impl Hash) -> u32 {
    let mut hasher = rustc_hash::FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish() as u32
}

fn line(location: &Location) -> u32 {
    location.start_line().max(0) as u32
}

fn lower<'a>(node: &Node<'a>) -> Syntax<'a> {
    let location = node.location();
    let mut out = Syntax { line: line(&location), last_line: location.end_line().max(0) as u32, ..Syntax::default() };
    // Hashing a discriminant feeds the hasher its index, which is stable for one version of Prism.
    out.kind = small_hash(std::mem::discriminant(node));

    // Each row: the node types, their shape, and what else to keep of them.
    macro_rules! rows {
        ($($($variant:ident $cast:ident)|+ => $shape:ident |$it:ident| $keep:block)*) => {
            match node {
                $($(Node::$variant { .. } => if let Some($it) = node.$cast() {
                    out.shape = Shape::$shape;
                    let _ = &$it;
                    $keep
                })+)*
                _ => {}
            }
        };
    }
    // The two lowest flags are about layout.
    macro_rules! flags {
        ($it:ident) => {
            u32::from($it.flags() >> 2)
        };
    }
    macro_rules! name {
        ($it:ident) => {
            out.text = $it.name().as_slice().into()
        };
    }
    macro_rules! operator {
        ($it:ident) => {
            small_hash($it.binary_operator().as_slice())
        };
    }

    rows! {
        StatementsNode as_statements_node => Statements |it| {}
        ArgumentsNode as_arguments_node => Arguments |it| {}
        ParametersNode as_parameters_node | BlockParametersNode as_block_parameters_node
        | ItParametersNode as_it_parameters_node => Parameters |it| {}
        NumberedParametersNode as_numbered_parameters_node => Parameters |it| { out.detail = it.maximum().into() }
        ClassNode as_class_node => Class |it| { out.detail = it.superclass().is_some().into() }
        ModuleNode as_module_node => Module |it| {}
        SingletonClassNode as_singleton_class_node => SingletonClass |it| {}
        DefNode as_def_node => Def |it| { name!(it); out.has_receiver = it.receiver().is_some() }
        BlockNode as_block_node => Block |it| {}
        BlockArgumentNode as_block_argument_node => BlockArgument |it| {}
        LambdaNode as_lambda_node => Lambda |it| { out.line = line(&it.opening_loc()) }
        CallNode as_call_node => Call |it| {
            name!(it);
            (out.detail, out.has_receiver) = (flags!(it), it.receiver().is_some());
        }
        CallTargetNode as_call_target_node => CallWrite |it| { name!(it); (out.detail, out.has_receiver) = (flags!(it), true) }
        CallOrWriteNode as_call_or_write_node | CallAndWriteNode as_call_and_write_node => CallWrite |it| {
            (out.text, out.detail, out.has_receiver) = (it.write_name().as_slice().into(), flags!(it), true);
        }
        CallOperatorWriteNode as_call_operator_write_node => CallWrite |it| {
            (out.text, out.detail, out.has_receiver) = (it.write_name().as_slice().into(), flags!(it) ^ operator!(it), true);
        }
        IndexOrWriteNode as_index_or_write_node | IndexAndWriteNode as_index_and_write_node
        | IndexTargetNode as_index_target_node => CallWrite |it| { out.has_receiver = true }
        IndexOperatorWriteNode as_index_operator_write_node => CallWrite |it| { (out.detail, out.has_receiver) = (operator!(it), true) }
        SuperNode as_super_node | ForwardingSuperNode as_forwarding_super_node => Super |it| {}
        ConstantReadNode as_constant_read_node => Constant |it| { name!(it) }
        ConstantPathNode as_constant_path_node => ConstantPath |it| { out.text = it.name_loc().as_slice().into() }
        ConstantPathTargetNode as_constant_path_target_node => ConstantPathTarget |it| { out.text = it.name_loc().as_slice().into() }
        ConstantWriteNode as_constant_write_node | ConstantOrWriteNode as_constant_or_write_node
        | ConstantAndWriteNode as_constant_and_write_node | ConstantTargetNode as_constant_target_node
            => ConstantWrite |it| { name!(it) }
        ConstantOperatorWriteNode as_constant_operator_write_node => ConstantWrite |it| { name!(it); out.detail = operator!(it) }
        ConstantPathWriteNode as_constant_path_write_node | ConstantPathOrWriteNode as_constant_path_or_write_node
        | ConstantPathAndWriteNode as_constant_path_and_write_node => ConstantPathWrite |it| {}
        ConstantPathOperatorWriteNode as_constant_path_operator_write_node => ConstantPathWrite |it| { out.detail = operator!(it) }
        MultiWriteNode as_multi_write_node => MultiWrite |it| {}
        InstanceVariableReadNode as_instance_variable_read_node | ClassVariableReadNode as_class_variable_read_node
        | GlobalVariableReadNode as_global_variable_read_node => Variable |it| { name!(it) }
        InstanceVariableWriteNode as_instance_variable_write_node | InstanceVariableOrWriteNode as_instance_variable_or_write_node
        | InstanceVariableAndWriteNode as_instance_variable_and_write_node | InstanceVariableTargetNode as_instance_variable_target_node
        | ClassVariableWriteNode as_class_variable_write_node | ClassVariableOrWriteNode as_class_variable_or_write_node
        | ClassVariableAndWriteNode as_class_variable_and_write_node | ClassVariableTargetNode as_class_variable_target_node
        | GlobalVariableWriteNode as_global_variable_write_node | GlobalVariableOrWriteNode as_global_variable_or_write_node
        | GlobalVariableAndWriteNode as_global_variable_and_write_node | GlobalVariableTargetNode as_global_variable_target_node
            => VariableWrite |it| { name!(it) }
        InstanceVariableOperatorWriteNode as_instance_variable_operator_write_node
        | ClassVariableOperatorWriteNode as_class_variable_operator_write_node
        | GlobalVariableOperatorWriteNode as_global_variable_operator_write_node
            => VariableWrite |it| { name!(it); out.detail = operator!(it) }
        LocalVariableReadNode as_local_variable_read_node | LocalVariableWriteNode as_local_variable_write_node
        | LocalVariableOrWriteNode as_local_variable_or_write_node | LocalVariableAndWriteNode as_local_variable_and_write_node
        | LocalVariableTargetNode as_local_variable_target_node => Local |it| { name!(it); out.detail = it.depth() }
        LocalVariableOperatorWriteNode as_local_variable_operator_write_node => Local |it| {
            (out.text, out.detail) = ([it.name().as_slice(), it.binary_operator().as_slice()].concat().into(), it.depth());
        }
        YieldNode as_yield_node => Yield |it| {}
        ReturnNode as_return_node => Return |it| {}
        SelfNode as_self_node => SelfValue |it| {}
        IfNode as_if_node | UnlessNode as_unless_node => Conditional |it| {}
        WhileNode as_while_node | UntilNode as_until_node => Conditional |it| { out.detail = flags!(it) }
        AndNode as_and_node | OrNode as_or_node => Logical |it| {}
        ParenthesesNode as_parentheses_node | BeginNode as_begin_node | ElseNode as_else_node => Group |it| {}
        DefinedNode as_defined_node => Defined |it| {}
        AliasMethodNode as_alias_method_node | UndefNode as_undef_node => Alias |it| {}
        StringNode as_string_node | SymbolNode as_symbol_node => Text |it| { (out.text, out.detail) = (it.unescaped().to_vec().into(), flags!(it)) }
        RegularExpressionNode as_regular_expression_node => Literal |it| { (out.text, out.detail) = (it.unescaped().to_vec().into(), flags!(it)) }
        XStringNode as_x_string_node | MatchLastLineNode as_match_last_line_node => Other |it| {
            (out.text, out.detail) = (it.unescaped().to_vec().into(), flags!(it));
        }
        InterpolatedRegularExpressionNode as_interpolated_regular_expression_node
        | InterpolatedMatchLastLineNode as_interpolated_match_last_line_node => Other |it| { out.detail = flags!(it) }
        IntegerNode as_integer_node | FloatNode as_float_node | RationalNode as_rational_node => Literal |it| {
            out.text = location.as_slice().iter().copied().filter(|&byte| byte != b'_').collect();
        }
        RangeNode as_range_node | FlipFlopNode as_flip_flop_node => Literal |it| { out.detail = flags!(it) << 1 | u32::from(it.left().is_some()) }
        ArrayNode as_array_node | HashNode as_hash_node | AssocNode as_assoc_node | NilNode as_nil_node | TrueNode as_true_node
        | FalseNode as_false_node | InterpolatedStringNode as_interpolated_string_node => Literal |it| {}
        ArrayPatternNode as_array_pattern_node => Other |it| { out.detail = it.constant().is_some().into() }
        EmbeddedStatementsNode as_embedded_statements_node => Embedded |it| {}
        SourceLineNode as_source_line_node => Line |it| {}
        RequiredParameterNode as_required_parameter_node | OptionalParameterNode as_optional_parameter_node
        | RequiredKeywordParameterNode as_required_keyword_parameter_node | OptionalKeywordParameterNode as_optional_keyword_parameter_node
        | BlockLocalVariableNode as_block_local_variable_node | BackReferenceReadNode as_back_reference_read_node => Other |it| { name!(it) }
        RestParameterNode as_rest_parameter_node | KeywordRestParameterNode as_keyword_rest_parameter_node
        | BlockParameterNode as_block_parameter_node | NumberedReferenceReadNode as_numbered_reference_read_node
            => Other |it| { out.text = location.as_slice().into() }
    }
    out.or_write = matches!(
        node,
        Node::InstanceVariableOrWriteNode { .. }
            | Node::ClassVariableOrWriteNode { .. }
            | Node::GlobalVariableOrWriteNode { .. }
            | Node::LocalVariableOrWriteNode { .. }
            | Node::CallOrWriteNode { .. }
            | Node::IndexOrWriteNode { .. }
    );
    out
}
