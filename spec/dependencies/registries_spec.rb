# frozen_string_literal: true

RSpec.describe "registries" do
  # The registry, and new code that adds to it without naming it.
  {
    "a class variable" => ["@@all = []; def self.all = @@all; def self.join = @@all << self",
                           "class New < Base; join; end"],
    "a reader" => ["ALL = []; def self.all = ALL; def self.join = all << self", "class New < Base; join; end"],
    "a local" => ["ALL = []; def self.all = ALL; def self.join = (a = ALL; a << self)", "class New < Base; join; end"],
    "an initializer" => ["ALL = []; def self.all = ALL; def initialize = ALL << self", "NEW = Base.new"],
    "Class.new" => ["def self.all = @all ||= []; def self.inherited(heir) = all << heir", "New = Class.new(Base)"],
    "an extended hook" => ["ALL = []; def self.all = ALL; module H; def inherited(c) = ALL << c; end; extend H",
                           "class New < Base; end"],
    "ObjectSpace" => ["def self.all = ObjectSpace.each_object(Class).select { _1 < self }", "class New < Base; end"]
  }.each do |name, (registry, entry)|
    it "selects who reads one that is filled through #{name}" do
      write_suite "class Base\n#{registry.gsub("; def", "\ndef")}\nend\n# more\n", { reads: "Base.all" }
      expect(selected_after_edit("# more", entry)).to eq(%w[reads])
    end
  end

  it "selects who uses a registered class only through an accessor" do
    write_suite <<~RUBY, { reads: "Base::ALL.first.size" }
      class Base
        ALL = []
        singleton_class.attr_accessor :size
        def self.inherited(heir) = ALL << heir
      end
      class Small < Base
        self.size = 100
      end
    RUBY
    expect(selected_after_edit("100", "200")).to eq(%w[reads])
  end

  it "keeps what a child process writes out of the parent's modules" do
    child = "system({ 'SHOP' => 'x' }, RbConfig.ruby, '-Ilib', 'tool.rb')"
    write_suite "module Shop\ndef self.open(name) = @name = name\nend", { starts: child, names: "Shop" }
    write "tool.rb" => "require 'app'\nShop.open(ENV['SHOP'] + File.read('suffix'))\n", "suffix" => "1"
    record
    expect(tia_rspec.ran).to be_empty
    write "suffix" => "2"
    expect(tia_rspec.ran).to eq(%w[starts])
  end
end
