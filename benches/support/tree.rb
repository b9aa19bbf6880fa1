# frozen_string_literal: true

require "fileutils"
require "open3"

module Bench
  # A private copy of a git checkout, with its ignored files. The original is never written to.
  class Tree
    attr_reader :root, :base

    def initialize(original, root)
      @root = root
      @base = Open3.capture2("git", "-C", original, "rev-parse", "HEAD").first.chomp
      return if File.directory?(root) && system("git", "-C", root, "cat-file", "-e", base, err: File::NULL)

      FileUtils.rm_rf([root, "#{root}.part"])
      system("cp", "-a", "#{original}/.", "#{root}.part", exception: true)
      File.rename("#{root}.part", root)
    end

    def path(name) = File.join(root, name)

    def git(*arguments)
      output, status = Open3.capture2("git", "-C", root, *arguments)
      status.success? ? output : abort("git #{arguments.join(" ")} failed in #{root}")
    end

    def files = git("ls-files", "-z").split("\0")

    # Undoes edits, and whatever an interrupted run left behind.
    def reset(commit = base)
      git("reset", "--quiet", "--hard", commit)
      git("clean", "--quiet", "-fd", "--exclude=/.tia.yml")
    end

    # Lays one commit's diff over the tree. Returns false if it does not apply cleanly.
    def apply?(commit)
      diff = git("diff", "--binary", "--no-renames", "#{commit}^", commit)
      Open3.capture2e("git", "-C", root, "apply", stdin_data: diff).last.success?
    end

    def changed_by(commit) = git("diff", "--name-only", "--no-renames", "-z", "#{commit}^", commit).split("\0")

    # Adds lines to the project's own .tia.yml, if it has one.
    def configure(original, lines)
      own = File.join(original, ".tia.yml")
      text = [(File.read(own) if File.exist?(own)), *lines].compact.join("\n")
      text.empty? ? FileUtils.rm_f(path(".tia.yml")) : File.write(path(".tia.yml"), "#{text}\n")
    end
  end
end
