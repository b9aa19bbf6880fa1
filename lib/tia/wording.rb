# frozen_string_literal: true

module Tia
  # Numbers and names as the commands print them.
  module Wording
    private

    def count(number, noun) = "#{number} #{noun}#{"s" unless number == 1}"

    def duration(seconds)
      return "#{(seconds * 1000).round} ms" if seconds < 1

      seconds < 60 ? "#{seconds.round(1)} s" : "#{seconds.round / 60} min #{seconds.round % 60} s"
    end

    # A name may hold anything, such as a line break or a terminal's escape sequence.
    def printable(text) = text.scrub.gsub(/[[:cntrl:]]/) { |character| character.dump[1..-2] }
  end
end
