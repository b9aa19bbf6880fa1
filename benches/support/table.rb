# frozen_string_literal: true

module Bench
  # Prints results as Markdown.
  module Table
    def self.print(header, rows)
      [header, header.map { "---" }, *rows].each { |row| puts "| #{row.join(" | ")} |" }
      puts
    end

    def self.percent(ratio) = ratio ? format("%.1f%%", ratio * 100) : "-"

    def self.median(values) = values.sort.values_at((values.size - 1) / 2, values.size / 2).sum / 2.0
  end
end
