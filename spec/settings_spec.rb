# frozen_string_literal: true

RSpec.describe ".tia.yml as people save it" do
  # Without the setting, an edit to the notes selects nothing.
  def selected_with(settings)
    write_cart ".tia.yml" => settings, "notes.md" => "1"
    expect(record.err).not_to include(".tia.yml")
    write "notes.md" => "2"
    tia("select").out.split
  end

  it "takes a byte order mark, CRLF and one string for a list" do
    expect(selected_with("\uFEFF# Ours\r\n---\r\nignore:\r\nrun_all: notes.md\r\n")).to eq(%w[spec/cart_spec.rb])
  end

  it "takes an empty file" do
    expect(selected_with("")).to be_empty
  end

  it "runs everything, and names the encoding, when it is not UTF-8" do
    write_cart ".tia.yml" => "\uFEFFrun_all: notes.md\r\n".encode("UTF-16LE").b
    expect(tia_rspec).to have_attributes(status: 0, ran: %w[labels totals], err: include(".tia.yml", "UTF-8"))
  end
end
