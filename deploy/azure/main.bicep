// A storage account, and a scale set of spot VMs that follows the demand for workers from zero.
// See docs/deploy.md.

@description('The start of every resource\'s name: lower-case letters and digits.')
@minLength(3)
@maxLength(11)
param name string = 'whorl'

param location string = resourceGroup().location

@description('The SHA-256 of the workers\' Linux binary. Upload it to the container "releases" under this name.')
@minLength(64)
@maxLength(64)
param binarySha256 string

@description('Azure wants a key for the VMs\' administrator, although no port is open.')
param sshPublicKey string

@description('The object ids of the people or groups who submit jobs.')
param submitters string[] = []

param vmSize string = 'Standard_D4s_v5'

@description('The most VMs that the scaler starts. Five of the default size fill a new subscription\'s quota of 20 spot cores.')
@minValue(1)
@maxValue(1000)
param maxWorkers int = 5

@description('Spot VMs cost less, and Azure may take them back.')
param spot bool = true

@description('One VM\'s price per hour, for cost reports and budgets.')
param costPerHour string = '0'

@description('Run the binaries and commands that come with jobs. Every submitter can then run code on the VMs.')
param allowShipped bool = false

@description('Without it, the scale set stays at the size that you give it by hand.')
param autoscale bool = true

module store 'storage.bicep' = {
  name: '${name}-storage'
  params: { name: name, location: location, submitters: submitters }
}

module workers 'workers.bicep' = {
  name: '${name}-workers'
  params: {
    name: name
    location: location
    storage: store.outputs.storage
    identityId: store.outputs.identityId
    clientId: store.outputs.clientId
    binarySha256: toLower(binarySha256)
    sshPublicKey: sshPublicKey
    vmSize: vmSize
    spot: spot
    costPerHour: costPerHour
    allowShipped: allowShipped
  }
}

module scaler 'scaler.bicep' = {
  name: '${name}-scaler'
  params: {
    name: name
    location: location
    accountName: store.outputs.account
    scaleSetName: workers.outputs.scaleSet
    maxWorkers: maxWorkers
    enabled: autoscale
  }
}

@description('The value for WHORL_STORAGE.')
output storage string = store.outputs.storage
output account string = store.outputs.account
output scaleSet string = workers.outputs.scaleSet
