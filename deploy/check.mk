# make check-deploy gives each template to the tool that reads it. It starts nothing and needs no account.
# It runs on Debian or Ubuntu, with micromamba, Node.js and systemd-analyze.

CONDA_PACKAGES := bicep=0.29.47 dotnet=8.0.408 docker-compose=5.5.1 actionlint=1.7.12
CONDA := $(WHORL_TOOLS)/deploy
CHECKED := $(WHORL_TOOLS)/checked

# Installing cloud-init would change how this machine boots, so unless it is here already it is only unpacked.
UNPACKED := $(WHORL_TOOLS)/cloud-init
CLOUD_INIT_PACKAGES := cloud-init $(addprefix python3-,attr certifi chardet charset-normalizer configobj idna jinja2 \
	json-pointer jsonpatch jsonschema markupsafe netifaces pkg-resources pyrsistent requests serial six urllib3 yaml)
CLOUD_INIT := $(or $(shell command -v cloud-init),PYTHONPATH="$(UNPACKED)/usr/lib/python3/dist-packages" "$(UNPACKED)/usr/bin/cloud-init")

DEPLOY_CHECKS := check-bicep check-cloud-init check-systemd check-kubernetes check-docker check-workflows
.PHONY: check-deploy $(DEPLOY_CHECKS) install-conda install-cloud-init

check-deploy: $(DEPLOY_CHECKS)

# Bicep only warns of a property that a resource does not have, so any message fails the check.
check-bicep: install-conda
	said=$$(CONDA_PREFIX="$(CONDA)" DOTNET_ROOT="$(CONDA)/lib/dotnet" LD_LIBRARY_PATH="$(CONDA)/lib" \
		"$(CONDA)/bin/bicep" build deploy/azure/main.bicep --stdout 2>&1 >/dev/null) && [ -z "$$said" ] || { echo "$$said"; exit 1; }

check-cloud-init: install-cloud-init
	$(CLOUD_INIT) schema --config-file deploy/azure/cloud-init.yaml

# The unit is checked in a root of its own, which has a program where the unit expects one.
check-systemd:
	install -D /bin/true "$(CHECKED)/usr/local/bin/whorl"
	install -D -m 644 -t "$(CHECKED)/etc/systemd/system" deploy/systemd/whorl-worker.service
	systemd-analyze verify --root="$(CHECKED)" --recursive-errors=no whorl-worker.service

check-kubernetes: install-lint
	cp tools/lint/manifests.js "$(NODE_LINT)"
	node "$(NODE_LINT)/manifests.js" deploy/kubernetes/workers.yaml > "$(NODE_LINT)/workers.ts"
	cd "$(NODE_LINT)" && "$(TSC)" --noEmit --checkJs --strict --skipLibCheck --module nodenext --types node manifests.js workers.ts

check-docker: install-conda install-lint
	"$(CONDA)/bin/docker-compose" -f deploy/docker/compose.yaml config --quiet
	"$(CONDA)/bin/docker-compose" -f deploy/docker/compose.postgres.yaml config --quiet
	"$(NODE_LINT)/node_modules/.bin/dockerfile-utils" lint deploy/docker/Dockerfile

check-workflows: install-conda
	"$(CONDA)/bin/actionlint" .github/workflows/*.yml

install-conda:
	@$(call conda-install,$(CONDA),$(CONDA_PACKAGES))

install-cloud-init:
	@command -v cloud-init > /dev/null || [ -e "$(UNPACKED)/installed" ] || { \
		echo "Unpacking cloud-init in $(UNPACKED)" && mkdir -p "$(UNPACKED)" && cd "$(UNPACKED)" && \
		apt-get download -qq $(CLOUD_INIT_PACKAGES) && for deb in *.deb; do dpkg-deb -x "$$deb" . || exit; done && \
		rm *.deb && touch installed; }
