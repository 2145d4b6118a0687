// An empty scale set whose VMs each run one worker, in a network that nothing can enter.
// main.bicep describes the parameters.

param name string
param location string
param storage string
param identityId string
param clientId string
param binarySha256 string
param sshPublicKey string
param vmSize string
param spot bool
param costPerHour string
param allowShipped bool
param administrator string = 'azureuser'

var settings = {
  storage: storage
  clientId: clientId
  allowShipped: allowShipped ? 'true' : 'false'
  costPerHour: costPerHour
  binaryUrl: uri(storage, 'releases/${binarySha256}')
  binarySha256: binarySha256
  unit: loadFileAsBase64('../systemd/whorl-worker.service')
  installer: loadFileAsBase64('install-whorl.sh')
}

var cloudInit = reduce(
  items(settings),
  loadTextContent('cloud-init.yaml'),
  (text, setting) => replace(any(text), '{${setting.key}}', setting.value)
)

resource closed 'Microsoft.Network/networkSecurityGroups@2023-11-01' = {
  name: '${name}-closed'
  location: location
  properties: {
    securityRules: [
      {
        name: 'deny-inbound'
        properties: {
          priority: 4096
          direction: 'Inbound'
          access: 'Deny'
          protocol: '*'
          sourceAddressPrefix: '*'
          sourcePortRange: '*'
          destinationAddressPrefix: '*'
          destinationPortRange: '*'
        }
      }
    ]
  }
}

resource network 'Microsoft.Network/virtualNetworks@2023-11-01' = {
  name: '${name}-network'
  location: location
  properties: {
    addressSpace: { addressPrefixes: ['10.0.0.0/16'] }
    subnets: [
      {
        name: 'workers'
        properties: {
          addressPrefix: '10.0.0.0/20'
          networkSecurityGroup: { id: closed.id }
          // Workers need Azure Storage and nothing else, so there is no route to the internet to pay for.
          defaultOutboundAccess: false
          serviceEndpoints: [{ service: 'Microsoft.Storage.Global' }]
        }
      }
    ]
  }
}

resource scaleSet 'Microsoft.Compute/virtualMachineScaleSets@2024-03-01' = {
  name: '${name}-workers'
  location: location
  sku: { name: vmSize, capacity: 0 }
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identityId}': {} } }
  properties: {
    orchestrationMode: 'Uniform'
    overprovision: false
    singlePlacementGroup: false
    upgradePolicy: { mode: 'Manual' }
    // The oldest workers have the warmest caches.
    scaleInPolicy: { rules: ['NewestVM'] }
    // The scaler counts VMs, so one that never becomes a worker must be replaced. New roles can take ten minutes to apply.
    automaticRepairsPolicy: { enabled: true, gracePeriod: 'PT20M', repairAction: 'Replace' }
    virtualMachineProfile: {
      priority: spot ? 'Spot' : 'Regular'
      evictionPolicy: spot ? 'Delete' : null
      billingProfile: spot ? { maxPrice: -1 } : null
      storageProfile: {
        imageReference: { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server', version: 'latest' }
        // The disk also holds spills and the disk cache.
        osDisk: { createOption: 'FromImage', diskSizeGB: 128, managedDisk: { storageAccountType: 'Premium_LRS' } }
      }
      osProfile: {
        computerNamePrefix: name
        adminUsername: administrator
        customData: base64(any(cloudInit))
        linuxConfiguration: {
          disablePasswordAuthentication: true
          ssh: { publicKeys: [{ path: '/home/${administrator}/.ssh/authorized_keys', keyData: sshPublicKey }] }
        }
      }
      networkProfile: {
        networkInterfaceConfigurations: [
          {
            name: 'primary'
            properties: {
              primary: true
              ipConfigurations: [{ name: 'private', properties: { subnet: { id: network.properties.subnets[0].id } } }]
            }
          }
        ]
      }
      extensionProfile: {
        extensions: [
          {
            name: 'health'
            properties: {
              publisher: 'Microsoft.ManagedServices'
              type: 'ApplicationHealthLinux'
              typeHandlerVersion: '1.0'
              autoUpgradeMinorVersion: true
              // A worker opens this port once it has reached the store. Unlike /healthz, it stays open through an outage.
              settings: { protocol: 'tcp', port: 9480, intervalInSeconds: 30, numberOfProbes: 3 }
            }
          }
        ]
      }
      diagnosticsProfile: { bootDiagnostics: { enabled: true } }
    }
  }
}

output scaleSet string = scaleSet.name
