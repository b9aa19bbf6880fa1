plugins:
  - rubocop-rspec

inherit_mode:
  merge:
    - Exclude

AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.2
  Exclude:
    - "**/target/**/*"
    - pkg/**/*

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

# `#:` starts an inline RBS signature.
Layout/LeadingCommentSpace:
  AllowRBSInlineAnnotation: true

Metrics/AbcSize:
  Max: 30

Metrics/ClassLength:
  Max: 200

Metrics/ModuleLength:
  Max: 200

Metrics/MethodLength:
  Max: 25
  CountAsOne: [array, hash, heredoc]

Metrics/CyclomaticComplexity:
  Max: 10

Metrics/PerceivedComplexity:
  Max: 10

Metrics/ParameterLists:
  CountKeywordArgs: false

# Bundler.require looks for a file named after the gem.
Naming/FileName:
  Exclude:
    - lib/ruby-tia.rb

# Most specs are end to end: they describe a behaviour, write a project inline and check several runs of it.
RSpec/DescribeClass:
  Enabled: false

RSpec/ExampleLength:
  Max: 30
  CountAsOne: [array, hash, heredoc]

RSpec/MultipleExpectations:
  Enabled: false

# Tables of cases generate the examples that use them.
RSpec/LeakyLocalVariable:
  Enabled: false
