# What lets other tools and people find Plait. Each file names the installation's folders from its
# own place, so that the tree can be moved.
pkgconfigdir = $(libdir)/pkgconfig
plait_modulesdir = $(datadir)/modulefiles/plait
completionsdir = $(datadir)/bash-completion/completions

pkgconfig_DATA = share/plait.pc
plait_modules_DATA = share/$(VERSION)
completions_DATA = share/completion/plait
CLEANFILES += $(pkgconfig_DATA) $(plait_modules_DATA)

# $(call FILL_IN,FOLDER), for a file that is installed there.
FILL_IN = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|%version%|$(VERSION)|' \
    $(foreach name,prefix bindir libdir includedir mandir, \
        -e "s|%$(name)%|$$(realpath -ms --relative-to='$(1)' '$($(name))')|") \
    -e 's| %sanitize%|$(if $(SANITIZE), $(SANITIZE))|' $< >$@

share/plait.pc: share/plait.pc.in Makefile
	$(call FILL_IN,$(pkgconfigdir))
share/$(VERSION): share/modulefile.in Makefile
	$(call FILL_IN,$(plait_modulesdir))

# The manual is what the programs say of themselves, so a cross build has none.
MANUAL = LD_LIBRARY_PATH=.libs$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
    $(PYTHON) -B $(srcdir)/share/manual.py --programs .
MAN_PAGES = share/mpirun.1 share/mpicc.1 share/plait.1
if !CROSS_COMPILING
nodist_man1_MANS = $(MAN_PAGES)
CLEANFILES += $(MAN_PAGES)
endif
$(MAN_PAGES): share/%.1: % plait share/manual.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(MANUAL) $* $@

update-docs: plait
	$(MANUAL) parameters $(srcdir)/docs/parameters.md

doc_DATA = README.md CONTRIBUTING.md

MAN_ALIASES = mpiexec.1 mpicxx.1 mpic++.1
install-data-hook:
	cd '$(DESTDIR)$(completionsdir)' && ln -sf plait mpirun && ln -sf plait mpiexec
	$(MKDIR_P) '$(DESTDIR)$(docdir)/docs'
	$(INSTALL_DATA) $(srcdir)/docs/*.* '$(DESTDIR)$(docdir)/docs'
if !CROSS_COMPILING
	cd '$(DESTDIR)$(mandir)/man1' && ln -sf mpirun.1 mpiexec.1 && \
	    ln -sf mpicc.1 mpicxx.1 && ln -sf mpicc.1 mpic++.1
endif

UNINSTALL_HOOKS += uninstall-shared
uninstall-shared:
	rm -f $(addprefix '$(DESTDIR)$(completionsdir)'/,mpirun mpiexec) \
	    $(addprefix '$(DESTDIR)$(mandir)/man1'/,$(MAN_ALIASES)) \
	    $(addprefix '$(DESTDIR)$(docdir)/docs'/,$(notdir $(wildcard $(srcdir)/docs/*.*)))

# Libtool's archives hold the prefix, and would lead other projects there after a move. Without
# them, libtool does not know what to uninstall.
INSTALL_HOOKS += install-no-archives
UNINSTALL_HOOKS += uninstall-libraries
install-no-archives:
	rm -f $(addprefix '$(DESTDIR)$(libdir)'/,$(notdir $(lib_LTLIBRARIES)))
uninstall-libraries:
	for archive in $(lib_LTLIBRARIES); do \
	    for name in $$(. ./$$archive && echo $$library_names); do \
	        rm -f '$(DESTDIR)$(libdir)'/$$name; \
	    done; \
	done

# The tarball holds every file that git tracks, and the list of them, for a tarball of its own.
dist-hook:
	cd $(srcdir) && if test -f .tarball-files; then cat .tarball-files; else git ls-files; fi \
	    >'$(abspath $(distdir))/.tarball-files'
	tar -C $(srcdir) --verbatim-files-from -T '$(abspath $(distdir))/.tarball-files' -cf - | \
	    tar -C '$(distdir)' --no-same-owner -xf -

.PHONY: update-docs uninstall-shared install-no-archives uninstall-libraries
