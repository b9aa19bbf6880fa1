# frozen_string_literal: true

module Tia
  module Recorder
    # A thread that outlives its test inside project code may hold anything that test gave it, and serve it to others.
    module Threads
      LIST = Thread.method(:list)
      private_constant :LIST

      @testing = {}.compare_by_identity
      @survivors = {}.compare_by_identity
      @count = 0

      class << self
        # The keys of the work that a test starting now inherits.
        def inherited_work = @survivors.keep_if { |thread, _| thread.alive? }.values

        def before_test
          @testing[Thread.current] = true
          LIST.call
        end

        def after_test(earlier)
          now = LIST.call
          return if now.size == 1

          (now - earlier).each do |thread|
            next if @testing[thread] || !in_project?(thread)

            Native.bequeath(@survivors[thread] = [:work, "a thread that an earlier test left running (#{@count += 1})"])
          end
        end

        private

        # One that has yet to start has no frames, and may be about to.
        def in_project?(thread)
          places = thread.backtrace_locations
          places && (places.empty? || places.any? { |place| Native.follows(place.path) })
        end
      end
    end
  end
end
