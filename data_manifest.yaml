# What `simkt fetch NAME` downloads. Sizes are in bytes. See docs/downloads.md.

voc07:
  description: PASCAL VOC 2007, trainval and test (Everingham et al.)
  source: https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/
  terms: the images are subject to the terms of their owners on Flickr
  layout: Annotations/, JPEGImages/ and ImageSets/Main/{train,val,trainval,test}.txt
  path: VOCdevkit/VOC2007
  checksums_from: github.com/tensorflow/datasets, tensorflow_datasets/url_checksums/voc.txt
  files:
    - url: https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/VOCtrainval_06-Nov-2007.tar
      size: 460032000
      checksum: sha256:7d8cd951101b0957ddfd7a530bdc8a94f06121cfc1e511bb5937e973020c7508
    - url: https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/VOCtest_06-Nov-2007.tar
      size: 451020800
      checksum: sha256:6836888e2e01dca84577a849d339fa4f73e1e4f135d312430c4856b5609b4892

coco:
  description: COCO 2017, train and val (Lin et al.)
  source: https://cocodataset.org/
  terms: annotations CC BY 4.0; each image has its own licence, which the JSON files list
  layout: annotations/instances_{train,val}2017.json, train2017/ and val2017/
  checksums_from: github.com/tensorflow/datasets, tensorflow_datasets/url_checksums/coco.txt
  files:
    - url: http://images.cocodataset.org/annotations/annotations_trainval2017.zip
      size: 252907541
      checksum: sha256:113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268
    - url: http://images.cocodataset.org/zips/val2017.zip
      size: 815585330
      checksum: sha256:4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05
    - url: http://images.cocodataset.org/zips/train2017.zip
      size: 19336861798
      checksum: sha256:69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929

ilsvrc2013:
  description: ILSVRC2013 detection (Russakovsky et al.), with R-CNN's val1 and val2 lists (Girshick et al.)
  source: https://image-net.org/
  terms: ImageNet's terms of access, for non-commercial research and education; registration is required
  layout: >-
    ILSVRC2013_DET_{train,val}/, ILSVRC2013_DET_bbox_{train,val}/, ILSVRC2013_devkit/,
    and val1.txt and val2.txt from github.com/rbgirshick/rcnn

wordnet:
  description: WordNet 3.0 (Princeton University) and its information content (Pedersen)
  source: https://github.com/nltk/nltk_data
  terms: the WordNet 3.0 licence, which allows any use with its copyright notice; none is stated for the information content
  layout: an nltk data folder, with corpora/wordnet.zip and corpora/wordnet_ic.zip
  checksums_from: github.com/nltk/nltk_data, index.xml
  files:
    - url: https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip
      size: 10775600
      checksum: md5:b3f38606f626e54c6f060548546f71f0
      keep_as: corpora/wordnet.zip
    - url: https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet_ic.zip
      size: 12056682
      checksum: md5:25f0185b31693fa11ea898e4feda528c
      keep_as: corpora/wordnet_ic.zip

word2vec:
  description: Google News word2vec, 3 million words and phrases in 300 dimensions (Mikolov et al.)
  source: https://github.com/RaRe-Technologies/gensim-data
  terms: gensim's catalogue lists no licence; see https://code.google.com/archive/p/word2vec/
  layout: one gzipped file in the binary word2vec format
  path: word2vec-google-news-300.gz
  checksums_from: github.com/RaRe-Technologies/gensim-data, list.json
  files:
    - url: https://github.com/RaRe-Technologies/gensim-data/releases/download/word2vec-google-news-300/word2vec-google-news-300.gz
      size: 1743563840
      checksum: md5:a5e5354d40acb95f9ec66d5977d140ef
      keep_as: word2vec-google-news-300.gz
